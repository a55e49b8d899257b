"""`berth why`, from a site's files and on the local queue, and `berth doctor` inside a job."""

import json

import pytest

from cases import CASES, STORIES, faults
from harness import after, kill, until

SITE = """ClusterName=elm
GresTypes=gpu
NodeName=cpu[1-20] CPUs=64 RealMemory=256000
NodeName=t[1-2] CPUs=16 RealMemory=64000 Gres=gpu:t4:2 Features=small
NodeName=a[1-4] CPUs=64 RealMemory=512000 Gres=gpu:a100:4
PartitionName=cpu Nodes=cpu[1-20] Default=YES
PartitionName=gpu Nodes=t[1-2],a[1-4] MaxTime=1-0 MaxNodes=3
"""


def why(berth, *arguments):
    result = berth("why", "--json", *arguments, code=None)
    answer = json.loads(result.stdout)
    assert result.returncode == (answer["verdict"] == "cannot-run")
    return answer


def obstacles(answer):
    return {row["where"]: row["obstacle"] for row in answer["rows"]}


@pytest.mark.parametrize(
    ("request_", "cause", "nearest"),
    [
        ("--gpus 1", "no node of cpu has 1 GPU", "--nodes 1 --gpus 1 --partition gpu"),
        ("--gpus 8 -p gpu", "no node of gpu has 8 GPUs", "--nodes 1 --gpus 4 --partition gpu"),
        ("--gres gpu:h100:4 -p gpu", "type h100", "--nodes 1 --gpus 4 --gpu-type a100 --partition gpu"),
        ("-N3 --gres gpu:t4:2 -p gpu", "only 2 suit", "--nodes 3 --gpus 2 --gpu-type a100 --partition gpu"),
        ("-N4 --gpus 1 -p gpu", "at most 3 nodes", "--nodes 3 --gpus 1 --partition gpu"),
        ("--gpus 1 -p gpu -t 48h", "at most 1-00:00:00", "--nodes 1 --gpus 1 --time 1-00:00:00 --partition gpu"),
        ("--gpus 4 -p gpu -C small", "no node of gpu has", "--nodes 1 --gpus 4 --partition gpu"),
        ("--gpus 1 -p gpus", "there is no partition 'gpus'", "--nodes 1 --gpus 1 --partition gpu"),
    ],
)
def test_a_refusal_has_its_cause_and_a_request_that_would_run(berth, request_, cause, nearest):
    berth.write("slurm.conf", SITE)
    answer = why(berth, "--site", ".", *request_.split())
    assert (answer["verdict"], answer["nearest"]) == ("cannot-run", nearest)
    assert cause in answer["summary"]
    assert why(berth, "--site", ".", *nearest.split())["verdict"] == "can-run"


@pytest.mark.parametrize(
    ("directive", "verdict", "cause"),
    [
        ("-A physics", "can-run", "can run"),
        ("-A optics", "cannot-tell", "admits only the account physics"),
        ("-A optics -c 9", "cannot-run", "has 9 CPUs"),
        ("-N {{ nodes }}", "cannot-tell", "no request that can be read"),
    ],
)
def test_what_the_files_do_not_settle_is_left_open(berth, directive, verdict, cause):
    berth.write("slurm.conf", "NodeName=n1 CPUs=8\nPartitionName=p Nodes=n1 Default=YES AllowAccounts=physics\n")
    answer = why(berth, "--site", "slurm.conf", berth.write("job.sh", f"#!/bin/sh\n#SBATCH {directive}\n"))
    assert answer["verdict"] == verdict
    assert cause in answer["summary"]


def test_nodes_that_are_alike_share_a_row(berth):
    berth.write("slurm.conf", SITE)
    answer = why(berth, "--site", ".", "--gpus", 4, "--mem", "100G", "-p", "gpu")
    assert obstacles(answer) == {
        "cpu[1-20]": "lacks 4 GPUs; is only in cpu",
        "t[1-2]": "lacks 4 GPUs, 100G of memory",
        "a[1-4]": None,
    }
    assert why(berth, "--site", ".", "--gpus", 1, "--gpu-mem", "40G", "-p", "gpu")["verdict"] == "cannot-tell"


@pytest.mark.parametrize("request_", [["--nodes", 2, "--gpus", 2], [STORIES / "2-gres/job.sh"]])
def test_the_files_show_why_two_nodes_are_refused_and_a_listing_cannot(berth, request_):
    answer = why(berth, "--site", STORIES / "2-gres", *request_)
    assert obstacles(answer) == {
        "front": "is out of service: Not responding",
        "work-0-0": None,
        "work-0-1": "lacks 2 GPUs",
    }
    assert answer["nearest"] == "--nodes 1 --gpus 2"
    assert any("work-0-1" in note and "no Gres=" in note for note in answer["notes"])

    text = berth("why", "--site", STORIES / "2-gres/scontrol-show-node.txt", *request_).stdout
    assert text.startswith("cannot tell from this")
    assert "ruled out" in text
    assert "slurm.conf and gres.conf" in text


def test_the_step_that_holds_the_gpu_is_named(berth):
    assert "salloc's shell" in berth("why", "--site", STORIES / "3-salloc", "--gpus", 1).stdout


def test_grid_engine_counts_for_each_slot(berth):
    case = CASES / "faults/sge-gpu-counted-per-slot"
    assert "16 GPUs" in why(berth, "--site", case / "bad", case / "bad/job.sh")["summary"]
    assert why(berth, "--site", case / "good", case / "good/job.sh")["verdict"] == "can-run"


def test_the_local_queue_says_what_a_job_waits_for(berth):
    assert why(berth, "--gpus", 4)["verdict"] == "can-run"
    assert why(berth, "--gpus", 5)["nearest"] == "--gpus 4"
    assert why(berth, "--nodes", 2)["verdict"] == "cannot-run"
    running = berth.submit("--gpus", 3, "--", *after("gate"))
    until(lambda: berth.queue()[running] == "RUNNING")
    assert why(berth, running)["verdict"] == "running"

    wide = berth.submit("--gpus", 4, "--", "true")
    answer = why(berth, wide)
    assert (answer["verdict"], answer["nearest"]) == ("waits", "--gpus 1")
    assert sum(f"held by job {running}" in (row["obstacle"] or "") for row in answer["rows"]) == 3
    assert "nothing is kept idle for it yet, and jobs that fit may start first" in " ".join(answer["notes"])
    berth("wait", berth.submit("--gpus", 1, "--", "true"))
    berth("update", running, "--time", "1h")
    assert f"job {wide} goes first" in why(berth, berth.submit("--gpus", 1, "--", "true"))["summary"]
    assert "berth release" in why(berth, berth.submit("--hold", "--", "true"))["help"]
    assert f"waits for job {wide}" in why(berth, berth.submit("--after", wide, "--", "true"))["summary"]
    berth.write("gate")
    berth("wait", wide)
    assert why(berth, wide)["verdict"] == "completed"
    assert "no job 99" in berth("why", 99, code=1).stderr


@pytest.mark.parametrize(
    ("request_", "then", "reason"),
    [([], "wait", "was cancelled by"), (["--time", "3s"], "wait", "time limit of 0:03"), ([], "", "command has ended")],
)
def test_a_job_that_should_be_over_names_the_process_that_keeps_it(berth, request_, then, reason):
    berth.configure('kill_wait = "10m"')
    job = berth.submit("-G1", *request_, "--", "sh", "-c", f"trap '' TERM; sleep 600 & echo $! >pid; {then}")
    pid = int(berth.read("pid"))
    if "cancelled" in reason:
        assert why(berth, job)["notes"] == []
        berth("cancel", job)
    until(lambda: f"process {pid} (sleep) is still there" in why(berth, job)["notes"])
    answer = why(berth, job)
    kill(pid)
    assert answer["verdict"] == "running"
    assert reason in answer["notes"][0]


@pytest.mark.parametrize(
    ("output", "said"),
    [("CUDA error: invalid device ordinal", "beyond those that it sees"), ("KeyError: lr", "ends: KeyError: lr")],
)
def test_a_failure_is_explained_from_the_jobs_output(berth, output, said):
    job = berth.submit("--gpus", 1, "--array", "0-1", "--", "sh", "-c", f"echo {output}; exit $BERTH_ARRAY_TASK_ID")
    berth("wait", job, code=1)
    text = berth("why", job).stdout
    assert f"job {job}_1 is FAILED with exit code 1" in text
    assert said in text
    assert berth.record(f"{job}_1")["gpus"][0]["uuid"][:12] in text


def test_doctor_names_the_ordinal_that_will_fail(berth):
    assert json.loads(berth.sh("berth doctor --json", "--gpus", 4)) == []
    text = berth.sh("CUDA_VISIBLE_DEVICES=$(seq -s, 1 16) berth doctor", "--gpus", 4, code=1)
    assert "4 granted, 3 visible, card 0 hidden" in text
    assert "ordinal 3 will fail" in text
    findings = json.loads(berth.sh("unset CUDA_VISIBLE_DEVICES; berth doctor --json", "--gpus", 1, code=1))
    assert faults(findings) == [("error", "other-cards-visible")]
