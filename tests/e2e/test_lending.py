"""Preemptible jobs: what they are lent, how they give it back, and what is recorded."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import after, finish, kill, own_daemon, until
from tracer import kill_before_call

# The first attempt runs until it is stopped, and the second ends at once.
RESUMES = "[ -e first-$BERTH_JOB_ID ] && exit; echo >first-$BERTH_JOB_ID; sleep 600 & wait"


def borrow(berth, *request, traps=""):
    job = berth.submit("--preemptible", *request, "--", "sh", "-c", traps + RESUMES)
    berth.read(f"first-{job}")
    return job


def states(berth, job):
    return [record["state"] for record in berth.json("history", job)]


def test_an_ordinary_job_takes_back_only_the_cards_that_it_needs(berth):
    wide, narrow = borrow(berth, "--gpus", 3), borrow(berth, "--gpus", 1, "--notify", "preempt")
    assert "it is preemptible" in berth("why", narrow).stdout
    ordinary = berth.submit("--gpus", 2, "--", "true")
    berth("wait", ordinary, wide)
    assert (states(berth, wide), states(berth, narrow)) == (["PREEMPTED", "COMPLETED"], ["RUNNING"])
    first = berth.json("history", wide)[0]
    assert (len(first["gpus"]), f"job {ordinary} " in first["reason"]) == (3, True)


def test_a_job_gets_its_signal_then_term_and_is_killed_after_the_grace_time(berth):
    berth.configure('grace_time = "2s"\nkill_wait = "1s"')
    script = """
[ -e heard ] && exit
trap 'echo USR1 >>heard' USR1
trap 'echo TERM >>heard' TERM
echo >up
while :; do sleep 0.02; done
"""
    job = berth.submit("--preemptible", "--gpus", 4, "--signal", "B:USR1@1", "--", "sh", "-c", script)
    berth.read("up")
    berth("run", "--gpus", 1, "--", "true")
    berth("wait", job)
    assert berth.read("heard").split() == ["USR1", "TERM"]
    first, second = berth.json("history", job)
    assert (first["state"], first["signal"], second["state"]) == ("PREEMPTED", 9, "COMPLETED")


def test_a_job_that_saves_its_work_and_exits_with_0_still_runs_again(berth):
    job = borrow(berth, "--gpus", 4, traps="trap 'exit 0' TERM; ")
    berth("run", "--gpus", 1, "--", "true")
    berth("wait", job)
    assert states(berth, job) == ["PREEMPTED", "COMPLETED"]


@pytest.mark.parametrize("meanwhile", ["nothing", "the daemon is killed", "it is cancelled"])
def test_during_the_grace_time(berth, meanwhile):
    berth.configure('grace_time = "1h"')
    job = borrow(berth, "--gpus", 4, traps=f"trap 'echo >saving; {after('saved')[2]}; exit' TERM; ")
    ordinary = berth.submit("--gpus", 1, "--", "true")
    berth.read("saving")
    if meanwhile == "the daemon is killed":
        kill(berth.daemon())
    assert f"preempted job {job} to save its work" in berth("why", ordinary).stdout
    assert "it was preempted" in berth("why", job).stdout
    if meanwhile == "it is cancelled":
        berth("cancel", job)
    berth.write("saved")
    berth("wait", ordinary)
    berth("wait", job, code=None)
    assert states(berth, job) == (["CANCELLED"] if meanwhile == "it is cancelled" else ["PREEMPTED", "COMPLETED"])


def test_work_past_a_limit_can_be_preemptible_by_default(berth):
    berth.configure('[limits]\nmax_gpus = 1\npreemptible = "past_max_gpus"')
    own, lent = (berth.submit("--gpus", 1, "--", "sleep", 600) for _ in range(2))
    refusing = berth.submit("--gpus", 1, "--no-preemptible", "--", "sleep", 600)
    assert berth.queue() == {own: "RUNNING", lent: "RUNNING", refusing: "AssocGrpGRES"}
    assert [row["preemptible"] for row in berth.json("queue")] == [False, True, False]
    berth("wait", berth.submit("--gpus", 2, "--", "true"))
    berth("cancel", own)
    until(lambda: berth.queue()[refusing] == "RUNNING")


def test_a_users_default_spares_jobs_that_could_not_run_again(berth):
    berth.configure("[limits]\npreemptible = true")
    berth.submit("--gpus", 1, "--", "sleep", 600)
    berth.submit("--gpus", 1, "--no-requeue", "--", "sleep", 600)
    assert [row["preemptible"] for row in berth.json("queue")] == [True, False]


def test_an_attached_job_that_is_preempted_ends_and_says_so(berth):
    attached = berth.start("run", "--preemptible", "--gpus", 4, "--", "sh", "-c", "echo >up; sleep 600")
    berth.read("up")
    berth("run", "--gpus", 1, "--", "true")
    result = finish(attached, None)
    assert (result.returncode != 0, "preempted" in result.stderr.lower()) == (True, True)
    assert states(berth, "1") == ["PREEMPTED"]


def test_being_preempted_makes_no_card_a_suspect_and_no_job_a_failure(berth):
    job = berth.submit("--preemptible", "--gpus", 4, "--", "sh", "-c", "echo $$ >>runs; [ -e last ] || exec sleep 600")
    for count in range(1, 9):
        until(lambda count=count: len(berth.read("runs").split()) == count)
        berth("run", "--gpus", 1, "--", "touch", "last" if count == 8 else "other")
    berth("wait", job)
    assert states(berth, job) == ["PREEMPTED"] * 8 + ["COMPLETED"]
    assert {card["failures"] for card in berth.json("suspects")} == {0}
    assert berth.json("history", "--failed") == []


@pytest.mark.heavy
def test_the_daemon_killed_before_each_system_call_of_a_preemption(berth):
    berth.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # The leak checker cannot work under a tracer.
    alone = "mkdir cards || exit 1; trap 'rmdir cards' EXIT; trap exit TERM; "

    def take_back(job):
        berth("wait", berth.submit("--gpus", 4, "--", "sh", "-c", alone + "echo $BERTH_JOB_ID >>ran"), job)

    with ThreadPoolExecutor(1) as pool:
        for position in itertools.count():
            daemon = own_daemon(berth)
            job = borrow(berth, "--gpus", 4, traps=alone)
            future, killed = kill_before_call(daemon.pid, position, lambda job=job: pool.submit(take_back, job))
            future.result()
            assert states(berth, job) == ["PREEMPTED", "COMPLETED"]
            if not killed:
                break
            finish(daemon, None)
    assert position > 30
    assert berth.read("ran").split() == [str(2 * count) for count in range(1, position + 2)]
    berth("stop")
    finish(daemon)
