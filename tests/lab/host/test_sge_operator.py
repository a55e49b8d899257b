"""What a Grid Engine operator needs: every kind of card, true answers from `why`, and checks at submission."""

import pytest
from cell import cell
from devices import OPEN_DEVICES, opened_devices, recorded_devices

from harness import ROOT, until

FAULTY_SCRIPT = "#!/bin/sh\n#$ -h -l gpu=1\ntorchrun --nproc_per_node=4 train.py\n"


@pytest.fixture(scope="module")
def started():
    with cell() as made:
        fakes = (ROOT / "tests/labs/fake-gpus.sh").read_text()
        made.run("bash", "-e", input=f"{fakes}\nfake_mig 0\n", host="node1", user="root")
        made.run("bash", "-e", input=f"{fakes}\nfake_amd 2\n", host="node2", user="root")
        made.berth("setup", "sge", "--out", made.hooks, "--host", "node1:5", "node2:2", user="root")
        made.admin(f"{made.hooks}/apply")
        until(lambda: len(made.json("gpus")) == 7, "the sensors' reports")
        yield made


@pytest.fixture
def lab(started):
    yield started
    started.settle()


def hold(lab, host, gpus, *options):
    job = lab.qsub(
        f"{OPEN_DEVICES}; echo $HIP_VISIBLE_DEVICES; echo done; sleep 600", "-l", f"gpu={gpus},h={host}", *options
    )
    output = lab.output(job)
    return job, output, lab.json("history", job)[0]


def test_mig_instances_are_assigned_once_the_whole_cards_are_taken(lab):
    _, output, whole = hold(lab, "node1", 3)
    assert (opened_devices(output), [card["parent"] for card in whole["gpus"]]) == (set(), [None] * 3)
    for instance in "gi1", "gi2":
        _, output, record = hold(lab, "node1", 1)
        assert opened_devices(output) == recorded_devices(record["gpus"]) == {instance}


def test_amd_cards_are_assigned(lab):
    for node in "renderD140", "renderD141":
        _, output, record = hold(lab, "node2", 1, "-A", "physics")
        assert opened_devices(output) == recorded_devices(record["gpus"]) == {node}
        assert (output.split()[-1], record["account"], record["partition"]) == ("0", "physics", "all.q")


def test_why_counts_holders_drained_cards_and_the_list_of_hosts(lab):
    holder, _, _ = hold(lab, "node1", 2, "-l", "h_rt=3600")
    free = [card for card in lab.json("gpus") if card["host"] == "node1" and not card["parent"]][2]["uuid"]
    lab.berth("drain", free, host="node1", user="root")
    until(lambda: "drained" in lab.berth("gpus").stdout)
    job = lab.submit("--gpus", 3, "--nodelist", "node1", "--", "true")
    for question in [job], ["--gpus", 3, "--nodelist", "node1"]:
        # The scheduler hears of the drain later than qhost does, and the wrapper sends back a job that came too soon.
        found = until(lambda question=question: lab.json("why", *question)["rows"])
        rows = {row["where"]: row for row in found}
        assert rows["node1"]["has"] == "2 of 5 GPUs free"
        assert rows["node1"]["obstacle"].startswith(
            f"is short of 3 GPUs; 1 GPU is drained; job {holder} holds 2 GPUs until"
        )
        assert "is not among the nodes asked for" in rows["node2"]["obstacle"]
    lab.berth("resume", free, host="node1", user="root")


def test_the_checking_jsv_shows_faults_and_never_stops_a_job(lab):
    (lab.top / "faulty.sh").write_text(FAULTY_SCRIPT)
    broken = lab.top / "broken-jsv"
    broken.write_text((lab.hooks / "check-jsv").read_text().replace(f"{lab.top}/berth", "/gone"))
    broken.chmod(0o755)

    def submit(jsv):
        line = f"qsub -terse -jsv {jsv} -l gpu=1 {lab.top}/faulty.sh 2>{lab.folder}/said"
        assert lab.run("sh", "-c", line).stdout.strip().isdigit()
        return (lab.folder / "said").read_text()

    assert f"berth: {lab.top}/faulty.sh:3: " in submit(lab.hooks / "check-jsv")
    assert submit(broken) == ""


def test_doctor_names_a_host_whose_wrapper_is_not_called(lab):
    def rules():
        return {each["rule"] for each in lab.json("doctor", "--host", host="node1", code=None)}

    lab.admin(f"install -D -m 644 {lab.hooks}/berth.toml $BERTH_HOME/berth.toml")
    assert "hook-not-called" not in rules()
    lab.admin(f"{lab.hooks}/remove")
    until(lambda: "hook-not-called" in rules())
