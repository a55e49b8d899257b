"""From the hooks' spool to PostgreSQL, through outages and kills."""

import json
import signal

import pytest

from harness import finish, until
from histories import START, card, load, record, stamp
from postgres import postgres_server
from tracer import stop_between_calls, trace_me


def spool(berth, jobs, part="done", origin="n1 boot", **more):
    folder = berth.home / "spool" / part
    folder.mkdir(parents=True, exist_ok=True)
    for job in jobs:
        entry = {
            "engine": "slurm",
            "job": str(job),
            "host": "n1",
            "state": "RUNNING" if part == "open" else "FAILED",
            "start": "2026-03-02T09:15:04Z",
            "gpus": [{"uuid": f"GPU-{job % 8}", "host": "n1"}],
            **more,
        }
        (folder / f"{job}@n1@0.0.json").write_text(f"{origin}\n{json.dumps(entry)}\n")


def spooled(berth):
    return len(list(berth.home.glob("spool/*/*.json")))


@pytest.mark.usefixtures("either_store")
def test_the_spool_is_read_before_and_after_it_is_forwarded(berth):
    spool(berth, range(60))
    spool(berth, [60], "open")
    before = berth.json("history", "--all")
    assert berth("history", "sync").stdout.startswith("61 forwarded")
    assert spooled(berth) == 1, "a running job's file stays for its Epilog"
    assert berth.json("history", "--all") == before
    assert len(berth.json("history")) == 50
    assert berth("history", "sync").stdout.startswith("0 forwarded")


@pytest.mark.usefixtures("either_store")
def test_a_job_whose_end_is_only_in_the_spool_is_not_running(berth):
    spool(berth, [1, 2], "open")
    berth("history", "sync")
    spool(berth, [1])
    assert [each["job"] for each in berth.json("history", "--state", "RUNNING")] == ["2"]
    assert [each["job"] for each in berth.json("history", "--failed")] == ["1"]


PROVISIONAL = {"note": "it may have more cards; its confinement is unchecked"}
CHECKED = {"isolation": "cgroup", "gpus": [{"uuid": "GPU-1", "host": "n1"}, {"uuid": "GPU-2", "host": "n1"}]}


@pytest.mark.usefixtures("either_store")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        # Another host has completed the Prolog's record from Slurm before the node forwards the Epilog's.
        (("done", {**PROVISIONAL, "state": "COMPLETED", "name": "train"}), ("done", {**CHECKED, "state": "UNKNOWN"})),
        # The Epilog's record lacks the cards that the controller listed while the job ran.
        (("open", CHECKED), ("done", {**PROVISIONAL, "state": "COMPLETED", "name": "train"})),
    ],
)
def test_the_better_outcome_and_the_better_cards_are_kept_in_either_order(berth, first, second):
    for part, fields in first, second:
        spool(berth, [1], part, **fields)
        berth("history", "sync")
        (berth.home / "spool/open/1@n1@0.0.json").unlink(missing_ok=True)
    found = berth.record(1)
    assert [found[key] for key in ("state", "name", "isolation", "note")] == ["COMPLETED", "train", "cgroup", None]
    assert [gpu["uuid"] for gpu in found["gpus"]] == ["GPU-1", "GPU-2"]


def test_a_job_that_was_running_when_its_node_went_down_is_lost(berth):
    spool(berth, [7], "open", origin=f"{berth.json('gpus')[0]['host']} an-earlier-boot")
    berth("history", "sync")
    assert (berth.record(7)["state"], spooled(berth)) == ("LOST", 0)


def test_a_damaged_file_is_set_aside_and_holds_up_no_other(berth):
    spool(berth, [1, 2])
    (berth.home / "spool/done/1@n1@0.0.json").write_text("")
    assert "1@n1@0.0.json" in berth("history", "sync", code=1).stderr
    assert [path.suffix for path in berth.home.glob("spool/done/*")] == [".unreadable"]
    assert berth.record(2)
    berth("history", "sync")


def test_a_damaged_file_of_faults_is_set_aside(berth):
    folder = berth.home / "spool/faults"
    folder.mkdir(parents=True)
    (folder / "0.json").write_text("{\n")
    assert "0.json has a line that is no fault" in berth("history", "sync").stderr
    assert [path.name for path in folder.iterdir()] == ["0.json.unreadable"]


@pytest.mark.parametrize("verb", ["history", "suspects"])
def test_a_host_of_a_cluster_says_that_it_has_only_its_own_history(berth, verb):
    assert "each node keeps its own history" in berth(verb, "--engine", "slurm").stderr
    assert berth(verb).stderr == ""


def test_a_history_that_moves_to_a_server_keeps_its_faults(berth, postgres):
    fault = {"fault": "xid", "code": 79, "time": stamp(START + 710), "host": "n0", "pci": card(0, 0)["pci"]}
    load(berth, [record(1, [card(0, 0)], "FAILED"), fault])
    before = berth.json("history", "--faults")
    berth.configure(f'database = "{postgres.address(postgres.new_database())}"')
    assert berth("history", "sync").stdout.startswith("2 forwarded")
    assert berth.json("history", "--faults") == before != []


class Forwarding:
    """A spool of JOBS records, and a server of its own that they must each reach once."""

    JOBS = 300

    def __init__(self, berth, server):
        self.berth, self.server, self.database = berth, server, server.new_database()
        berth.configure(f'database = "{server.address(self.database)}"')
        berth("history", "sync")
        spool(berth, range(self.JOBS))
        # The leak checker complains if a process is traced, or is killed while it is being examined.
        berth.env["ASAN_OPTIONS"] += ":detect_leaks=0"

    def count(self, rows):
        return int(self.server.sql(self.database, f"SELECT count(*) FROM {rows}"))

    def restart_server(self):
        self.server.crash()
        self.server.start()

    def assert_the_next_sync_completes_it(self):
        self.berth("history", "sync")
        assert spooled(self.berth) == 0
        jobs = "(SELECT DISTINCT job FROM records JOIN uses ON record = id) AS jobs"
        assert [self.count(rows) for rows in ("records", "uses", jobs)] == [self.JOBS] * 3


@pytest.fixture
def forwarding(berth):
    with postgres_server() as server:
        yield Forwarding(berth, server)


def test_each_record_arrives_once_after_an_outage(berth, forwarding):
    forwarding.server.crash()
    assert "nothing is lost" in berth("history", "sync", code=1).stderr
    assert spooled(berth) == forwarding.JOBS
    forwarding.server.start()
    forwarding.assert_the_next_sync_completes_it()


@pytest.mark.parametrize("victim", ["both runs", "one run", "the server"])
def test_each_record_arrives_once_after_a_crash_in_the_middle_of_a_transaction(berth, forwarding, victim):
    blocked = "pg_stat_activity WHERE wait_event_type = 'Lock'"
    with forwarding.server.writes_blocked(forwarding.database, "uses"):
        first = berth.start("history", "sync")
        until(lambda: forwarding.count(f"{blocked} AND backend_xid IS NOT NULL"), "a half-written batch", needs=first)
        second = berth.start("history", "sync")
        until(lambda: forwarding.count(blocked) == 2, "the second run to reach the server", needs=second)
        if victim == "the server":
            forwarding.restart_server()
        else:
            first.kill()
        if victim == "both runs":
            second.kill()
        assert (forwarding.count("records"), spooled(berth)) == (0, forwarding.JOBS)
    codes = {"both runs": [-signal.SIGKILL] * 2, "one run": [-signal.SIGKILL, 0], "the server": [1, 1]}
    assert [finish(run, None).returncode for run in (first, second)] == codes[victim]
    forwarding.assert_the_next_sync_completes_it()


@pytest.mark.parametrize("server_crashes", [False, True])
def test_each_record_arrives_once_after_a_kill_between_the_commit_and_clearing_up(berth, forwarding, server_crashes):
    first_file = min(berth.home.glob("spool/done/*.json"))
    run = berth.start("history", "sync", preexec_fn=trace_me)
    assert stop_between_calls(run.pid, lambda: not first_file.exists()), "sync ended, and had removed no file"
    run.kill()
    finish(run, -signal.SIGKILL)
    if server_crashes:
        forwarding.restart_server()
    assert (forwarding.count("records"), spooled(berth)) == (forwarding.JOBS, forwarding.JOBS - 1)
    forwarding.assert_the_next_sync_completes_it()


def test_users_can_read_and_only_nodes_can_write(berth):
    with postgres_server() as server:
        database = server.new_database()
        berth("setup", "slurm", "--out", "out")
        server.sql(database, (berth.folder / "out/history.sql").read_text())
        reader, node = (server.address(database, role) for role in ("berth_reader", "berth_node"))
        spool(berth, [1], "open")
        berth.configure(f'database = "{reader}"')
        assert "permission denied" in berth("history", "sync", code=1).stderr
        berth.configure(f'database = "{reader}"\ndatabase_writer = "{node}"')
        berth("history", "sync")
        spool(berth, [1])
        berth("history", "sync")
        assert berth.record(1)["state"] == "FAILED"
        assert "permission denied" in berth("history", "prune", "--before", "now", code=1).stderr
        server.sql(database, "INSERT INTO berth_schema VALUES (99)")
        assert "upgrade berth" in berth("history", code=1).stderr
