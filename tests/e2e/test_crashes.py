"""kill -9 at any moment: every accepted job runs exactly once, keeps its exit code, and shares its cards with none."""

import contextlib
import itertools
import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import after, alive, finish, kill, own_daemon, parent_of, until
from tracer import kill_before_call

# Notes that it ran, and whether any of its cards was in use.
JOB = """
cards=$(echo $BERTH_GPU_UUIDS | tr , ' ')
mkdir $cards || echo booked-twice >>ran
echo $BERTH_JOB_ID >>ran
sleep $1
rmdir $cards
exit 7
"""


def submit_two(berth):
    jobs = [berth.submit("--gpus", 4, "--", "sh", "job", 0.01) for _ in range(2)]
    berth("wait", *jobs, code=1)


def run_attached(berth):
    berth("run", "--gpus", 4, "--", "sh", "job", 0, code=7)


def cancel_running(berth):
    job = berth.submit("--gpus", 4, "--", "sleep", 600)
    berth("cancel", job)
    assert "CANCELLED" in berth("wait", job, code=1).stderr


@pytest.fixture
def berth(berth):
    berth.write("job", JOB)
    berth.write("ran")
    berth.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # The leak checker cannot work under a tracer.
    return berth


@pytest.mark.heavy
@pytest.mark.parametrize(("scenario", "jobs_each"), [(submit_two, 2), (run_attached, 1), (cancel_running, 1)])
def test_the_daemon_killed_before_each_of_its_system_calls(berth, scenario, jobs_each):
    with ThreadPoolExecutor(1) as pool:
        for position in itertools.count():
            daemon = own_daemon(berth)
            future, killed = kill_before_call(daemon.pid, position, lambda: pool.submit(scenario, berth))
            future.result()
            if not killed:
                break
            finish(daemon, None)
    assert position > 30
    records = berth.json("history", "--all")
    assert len(records) == jobs_each * (position + 1)
    if scenario is cancel_running:
        assert {record["state"] for record in records} == {"CANCELLED"}
    else:
        assert {(record["state"], record["exit_code"]) for record in records} == {("FAILED", 7)}
        assert berth.read("ran").split() == [record["job"] for record in records]
    berth("stop")
    finish(daemon)
    assert list((berth.home / "run").iterdir()) == []


@pytest.mark.parametrize("attached", [False, True])
def test_a_supervisor_killed_before_each_of_its_system_calls(berth, attached):
    def scenario():
        job = ["--gpus", 4, "--name", "victim", "--", "sh", "-c", "echo $BERTH_JOB_ID >>ran; exit 7"]
        return berth("run", *job, code=None) if attached else berth("wait", berth.submit(*job), code=1)

    daemon, codes = own_daemon(berth), []
    with ThreadPoolExecutor(1) as pool:
        for position in itertools.count():
            supervisor = int(berth.sh("echo $PPID"))  # It takes the next job too.
            future, killed = kill_before_call(supervisor, position, lambda: pool.submit(scenario))
            codes.append(future.result().returncode)
            if not killed:
                break
    ran = berth.read("ran").split()
    records = berth.json("history", "--all", "--name", "victim")
    assert {record["state"] for record in records} == {"FAILED", "LOST"}
    for record, code in zip(records, codes, strict=True):
        if record["state"] == "LOST":
            assert ran.count(record["job"]) <= 1
            assert (record["exit_code"], code) == (None, 125 if attached else 1)
        else:
            assert (ran.count(record["job"]), record["exit_code"], code) == (1, 7, 7 if attached else 1)
    berth("stop")
    finish(daemon)


def test_stopping_leaves_no_file_of_an_idle_supervisor(berth):
    supervisor = int(berth.sh("echo $PPID"))
    with contextlib.suppress(ProcessLookupError):  # It leaves by itself after two seconds.
        kill(supervisor)
    berth("stop")
    assert list((berth.home / "run").iterdir()) == []


def test_the_daemon_killed_again_and_again_under_load(berth):
    # The nth task to run ends only once the file `allowed-n` exists, so every kill finds tasks running and waiting.
    place = "$(grep -nxm1 $BERTH_JOB_ID ran | cut -d: -f1)"
    task = f"sh job 0.03; code=$?; gate=allowed-{place}; until [ -e $gate ]; do sleep 0.02; done; exit $code"
    arrays = [berth.submit("--gpus", gpus, "--array", "1-40", "--", "sh", "-c", task) for gpus in (1, 2, 1)]
    waiter = berth.start("wait")

    def allow(places):
        for place in places:
            berth.write(f"allowed-{place}")

    def started():
        return len((berth.folder / "ran").read_text().split())

    chance = random.Random(1)
    for first in range(1, 109, 6):
        pid, target = berth.daemon(), first + chance.randrange(1, 7)
        allow(range(first, first + 6))
        until(lambda target=target: started() >= target, f"{target} tasks to start", needs=waiter)
        kill(pid)
        assert started() < 120, "the kill came after the work"
    allow(range(109, 121))
    finish(waiter, 1)
    assert sorted(berth.read("ran").split()) == sorted(f"{job}_{task}" for job in arrays for task in range(1, 41))
    assert [record["exit_code"] for record in berth.json("history", "--all")] == [7] * 120


def test_a_job_that_ends_while_no_daemon_runs_keeps_its_outcome(berth):
    failing = berth.submit("-G1", "--", "sh", "-c", "echo $PPID >one; " + after("go", "exit 42")[2])
    slow = berth.submit("-G1", "--time", "2s", "--", "sh", "-c", "echo $PPID >two; sleep 600")
    supervisors = [int(berth.read(name)) for name in ("one", "two")]
    kill(berth.daemon())
    berth.write("go")
    until(lambda: not any(map(alive, supervisors)))
    assert (berth.record(failing)["exit_code"], berth.record(slow)["state"]) == (42, "TIMEOUT")


def test_a_new_daemon_keeps_the_cards_of_running_jobs_and_can_cancel_them(berth):
    running = berth.submit("--gpus", 3, "--", "sleep", 600)
    waiting = berth.submit("--gpus", 2, "--", "true")
    kill(berth.daemon())
    assert berth.queue() == {running: "RUNNING", waiting: "Resources"}
    berth("cancel", running)
    berth("wait", waiting)


def test_a_waiting_run_is_cancelled_if_its_command_died_with_the_daemon(berth):
    gone, stays = (berth.start("run", "--hold", "--", "echo", "ran") for _ in range(2))
    jobs = [process.stderr.readline().split()[2] for process in (gone, stays)]
    for process in gone, stays:
        process.send_signal(signal.SIGSTOP)
    kill(berth.daemon())
    gone.kill()
    finish(gone, -9)
    berth("release", "--all")
    assert berth.ended(jobs[0])["state"] == "CANCELLED"
    assert berth.queue() == {jobs[1]: "Reconnecting"}
    stays.send_signal(signal.SIGCONT)
    assert finish(stays).stdout == "ran\n"


@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_killed_supervisor_means_lost_and_its_cards_wait_for_the_last_process(berth, with_daemon):
    # One child leaves the session, one drops the environment, and both lose their parent.
    script = "(setsid sleep 600 & echo $! >a); (env -i sleep 600 & echo $! >b); echo $$ >c; exec sleep 600"
    job = berth.submit("--gpus", 4, "--", "sh", "-c", script)
    successor = berth.submit(
        "-G1", "--", "sh", "-c", "! grep -s '^State.*sleeping' $(sed 's|.*|/proc/&/status|' a b c)"
    )
    supervisor = parent_of(int(berth.read("c")))
    if with_daemon:
        kill(berth.daemon())
    kill(supervisor)
    assert (berth.ended(job)["state"], berth.record(job)["exit_code"]) == ("LOST", None)
    berth("wait", successor)
    assert berth("logs", successor).stdout == ""


def test_a_daemon_that_a_job_started_does_not_end_with_that_job(berth):
    child = "berth submit -G1 -- sh -c 'echo up >up; " + after("end")[2] + "'"
    parent = berth.submit("-G1", "--", *after("go", f"{child}; {after('up')[2]}; sleep 600 &"))
    kill(berth.daemon())
    berth.write("go")
    berth.read("up")
    pid = berth.daemon()
    berth("wait", parent)
    berth.write("end")
    berth("wait")
    assert berth.daemon() == pid


def test_replacing_the_program_disturbs_no_job(berth):
    original, berth.binary = berth.binary, berth.folder / "berth"
    shutil.copy(original, berth.binary)
    running = berth.submit("-G1", "--", *after("go", "exit 3"))
    shutil.copy(original, berth.folder / "new")
    os.replace(berth.folder / "new", berth.binary)
    berth("run", "--", "true")
    berth("stop")
    assert berth.queue() == {running: "RUNNING"}
    berth.write("go")
    assert berth.ended(running)["exit_code"] == 3


def test_an_attempt_file_that_still_has_an_earlier_tasks_end_is_not_believed(berth):
    job = berth.submit("--", "sh", "-c", "echo $$ >pid; exec sleep 600")
    pid = int(berth.read("pid"))
    for victim in berth.daemon(), parent_of(pid), pid:
        kill(victim)
    (berth.home / f"run/{job}.attempt").write_text("berth-attempt 1\ntask 77\nstart\nend 1 COMPLETED 0 - \n")
    assert berth.ended(job)["state"] == "LOST"
