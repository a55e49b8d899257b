"""`berth suspects`, on imported histories. tests/detection measures how often it is right."""

import pytest

from histories import START, card, load, record, site, stamp


def named(berth, *options):
    return [row["uuid"] or row["host"] for row in berth.json("suspects", *options) if row["verdict"] == "suspect"]


@pytest.mark.usefixtures("either_store")
def test_a_faulty_card_is_named_with_its_evidence_and_is_not_drained(berth):
    bad = card(1, 2)
    jobs = list(site(1500, bad=[bad]))
    load(
        berth,
        [
            *jobs,
            {"fault": "xid", "code": 79, "time": stamp(START), "host": "n1", "uuid": bad["uuid"], "pci": bad["pci"]},
        ],
    )
    first, *others = berth.json("suspects")
    own = [job["state"] for job in jobs if bad in job["gpus"]]
    assert (first["uuid"], first["host"], first["verdict"]) == (bad["uuid"], "n1", "suspect")
    assert (first["jobs"], first["failures"]) == (own.count("FAILED") + own.count("COMPLETED"), own.count("FAILED"))
    assert first["expected"] < first["failures"] / 3
    assert first["interval"][0] < 0.35 < first["interval"][1]
    assert {user["user"] for user in first["users"]} == {"alice", "bob", "carol", "dave"}
    assert [row["verdict"] for row in others] == ["no-evidence"] * 7
    text = berth("suspects", "--all").stdout
    assert all(
        part in text
        for part in ("suspect: card " + bad["uuid"], "fell off the bus (Xid 79)", "1 suspect among 8 cards")
    )
    assert named(berth, "--until", stamp(START + 3000)) == []
    assert not (berth.home / "health").exists()


@pytest.mark.parametrize(("xid", "failures"), [(94, 1), (79, 1), (92, 0)])
def test_a_requeued_job_counts_as_failed_if_its_cards_fault_breaks_jobs(berth, xid, failures):
    own = card(0, 0)
    fault = {"fault": "xid", "code": xid, "time": stamp(START + 1000), "host": "n0", "uuid": own["uuid"]}
    load(berth, [record(1, [own], "REQUEUED"), record(2, [own]), fault | {"pci": own["pci"]}])
    assert berth.json("suspects")[0]["failures"] == failures


def test_a_bad_host_is_told_from_its_cards(berth):
    load(berth, site(1500, hosts=3, bad=[card(2, index) for index in range(4)]))
    assert (named(berth), named(berth, "--hosts")) == ([], ["n2"])
    assert {row["host"] for row in berth.json("suspects") if row["host_is_suspect"]} == {"n2"}
    assert "suspect: host n2" in berth("suspects").stdout


def test_a_card_is_followed_to_its_new_host(berth):
    jobs = list(site(1200, bad=[card(0, 1)]))
    for job in jobs[600:]:
        job["gpus"] = [{**each, "host": "n1" if each["host"] == "n0" else "n0"} for each in job["gpus"]]
    load(berth, jobs)
    first = berth.json("suspects")[0]
    assert (named(berth), first["host"], first["hosts"]) == ([card(0, 1)["uuid"]], "n1", ["n0", "n1"])


@pytest.mark.parametrize("name", ["sweep", "sweep-{}", "train"])
def test_one_users_broken_sweep_does_not_accuse_its_card(berth, name):
    sweep = [record(5000 + i, [card(0, 0)], "FAILED", START + 9000 * i, name=name.format(i)) for i in range(90)]
    load(berth, [*site(1200), *sweep])
    assert named(berth) == named(berth, "--hosts") == []


def test_cards_that_always_run_together_are_not_told_apart(berth):
    pairs = [[card(0, 0), card(0, 1)], [card(0, 2), card(0, 3)]]
    load(berth, [record(i, pairs[i % 2], "FAILED" if i % 4 == 0 else "COMPLETED") for i in range(1, 300)])
    assert named(berth) == []
    assert "run some on each alone" in berth("suspects").stdout


def test_a_job_on_two_nodes_counts_once_and_spares_the_other_nodes_card(berth):
    jobs = []
    for i in range(1, 641):
        state = "FAILED" if i % 4 == 0 and i % 12 != 0 else "COMPLETED"
        jobs += [record(i, [card(0, i % 4)], state), record(i, [card(1, i // 4 % 4)], state)]
    load(berth, jobs)
    assert named(berth) == [card(0, 0)["uuid"]]
    assert "from 640 jobs" in berth("suspects").stdout


def test_little_history_and_stopped_jobs_say_nothing(berth):
    assert berth.json("suspects") == []
    states = "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY"
    load(berth, [record(i, [card(0, i % 2)], states[i % 3] if i % 2 and i > 6 else "COMPLETED") for i in range(1, 200)])
    assert [(row["jobs"], row["failures"], row["verdict"]) for row in berth.json("suspects")][1] == (
        3,
        0,
        "too-few-jobs",
    )
