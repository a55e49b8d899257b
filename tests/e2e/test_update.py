"""`berth update` and `scontrol update`."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import after, alive, finish, kill, own_daemon, until
from tracer import kill_before_call


def limits(berth):
    return {row["job"]: row["time_limit_seconds"] for row in berth.json("queue")}


def sleeper(berth, *request):
    """A job that has started, and its pid."""
    job = berth.submit(*request, "sh", "-c", "echo $$ >pid$BERTH_JOB_ID; exec sleep 600")
    return job, int(berth.read(f"pid{job}"))


def test_every_part_of_a_waiting_jobs_request_changes_and_survives_a_crash(berth):
    blocker = berth.submit("--gpus", 4, *after("go"))
    job = berth.submit(
        "--gpus", 4, "--mem", "1G", "--cpus", 1, "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $PWD $BERTH_CPUS"
    )
    (berth.folder / "sub").mkdir()
    berth("update", job, "--gpus", 2, "--time", 5, "--name", "new", "-D", "sub", "-o", "out", "--after", blocker)
    kill(berth.daemon())
    shown = berth.json("show", job)
    assert [shown[key] for key in ("gpu_count", "memory_mib", "cpus", "time_limit_seconds")] == [2, 1024, 1, 300]
    assert (shown["name"], shown["after"], berth.queue()[job]) == ("new", [f"afterok:{blocker}"], "Dependency")
    berth.write("go")
    assert berth.ended(job)["name"] == "new"
    assert berth.read("sub/out") == f"0,1 {berth.folder}/sub 1"


def test_a_job_that_now_fits_or_need_not_wait_starts_at_once(berth):
    blocker = berth.submit("--gpus", 3, *after("go"))
    changes = {("--gpus", 4): ("--gpus", 1), ("--after", blocker): ("--after", "none")}
    changes["--begin", "now+9hours"] = "--begin", "now"
    for request, change in changes.items():
        job = berth.submit(*request, "true")
        berth("update", job, *change)
        berth("wait", job)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ([2, "--gpus", 5], 1, "can never run"),
        ([2, "--time", "soon"], 2, "'soon' is not a duration"),
        ([2, "--time", "+1h"], 1, "no time limit to add to"),
        ([2, "--after", 3], 1, "job 2 would then wait for itself"),
        ([2, "--after", 99], 1, "there is no job 99"),
        ([2, "--array", "%2"], 1, "not an array"),
        ([2], 2, "what to change"),
        ([1, "--gpus", 2], 1, "job 1 is running, so only its time limit"),
        ([1, "--time", "-2h"], 2, "no time"),
        ([4, "--array", "1-9"], 1, "the tasks of job 4 cannot be changed"),
        (["4_1", "--gpus", 1], 1, "shares its request"),
        ([5, "--time", 5], 1, "job 5 has ended"),
        ([6, "--time", 5], 1, "there is no job 6"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused_whole(berth, arguments, code, cause):
    berth.submit("--gpus", 1, "--time", "1h", *after("go"))
    berth.submit("--hold", "true")
    berth.submit("--after", 2, "true")
    berth.submit("--hold", "--array", "1-2", "true")
    berth("run", "--", "true")
    before = berth.json("queue")
    assert cause in berth("update", *arguments, *(["--name", "x"] if arguments[1:] else []), code=code).stderr
    assert berth.json("queue") == before


def test_the_supervisor_honours_a_longer_limit_while_the_daemon_is_down(berth):
    job, pid = sleeper(berth, "--time", "8s")
    berth("update", job, "--time", "+1h")
    # This one starts later and has the same limit, so its end shows that the first one's old limit has passed.
    _, witness = sleeper(berth, "--gpus", 1, "--time", "8s")
    kill(berth.daemon())
    until(lambda: not alive(witness))
    assert alive(pid)
    assert limits(berth) == {job: 3608}

    assert "ends now" in berth("update", job, "--time", "2s").stderr
    record = berth.ended(job)
    assert (record["state"], record["reason"]) == ("TIMEOUT", "it reached its time limit of 0:02")


def test_a_limit_is_given_to_a_job_that_had_none_and_moves_its_warning(berth):
    job, _ = sleeper(berth)
    berth("update", job, "--time", "1s")
    assert berth.ended(job)["state"] == "TIMEOUT"

    script = "trap 'echo warned >said; exit' USR1; echo >ready; while :; do sleep 0.05; done"
    job = berth.submit("--time", "9h", "--signal", "USR1@3600", "sh", "-c", script)
    berth.read("ready")
    berth("update", job, "--time", "10s")
    assert berth.read("said") == "warned"


def test_an_arrays_running_tasks_keep_their_cards_and_can_each_have_a_limit(berth):
    job = berth.submit("--array", "1-3%2", "--gpus", 1, "--time", 10, *after("go"))
    berth("update", f"{job}_1", "--time", "+20")
    assert "already running keep" in berth("update", job, "--gpus", 2, "--array", "%3", "--time", "+1").stderr
    kill(berth.daemon())
    rows = [(row["state"], row["gpu_count"], row["time_limit_seconds"]) for row in berth.json("queue")]
    assert rows == [("RUNNING", 1, 1860), ("RUNNING", 1, 660), ("RUNNING", 2, 660)]


def test_a_running_job_is_renamed_in_history_too(berth):
    job = berth.submit("--name", "old", *after("go"))
    assert berth.record(job)["name"] == "old"
    berth("update", job, "--name", "new")
    berth.write("go")
    assert berth.ended(job)["name"] == "new"


def test_additions_made_at_once_all_count(berth):
    job, _ = sleeper(berth, "--time", 60)
    for each in [berth.start("update", job, "--time", "+1") for _ in range(8)]:
        finish(each)
    assert limits(berth) == {job: 68 * 60}


@pytest.mark.heavy
def test_an_addition_counts_once_wherever_the_daemon_is_killed(berth):
    job, _ = sleeper(berth, "--time", 60)
    with ThreadPoolExecutor(1) as pool:
        for position in itertools.count():
            daemon = own_daemon(berth)
            future, killed = kill_before_call(daemon.pid, position, lambda: pool.submit(berth, "update", job, "-t+1"))
            future.result()
            seconds = (61 + position) * 60
            assert limits(berth) == {job: seconds}
            assert (berth.home / f"run/{job}.attempt").read_text().endswith(f"limit {seconds}\n")
            if not killed:
                break
            finish(daemon, None)
    assert position > 15


def test_scontrol_updates_a_job_and_the_variables_that_describe_it(berth, sh):
    sh("sbatch -H -t 10 --gpus=1 --mem=100 -o out --wrap 'echo $SLURM_GPUS $SLURM_MEM_PER_NODE $SLURM_JOB_NAME'")
    sh("scontrol update JobId=1 TimeLimit+=5 jobname='a b' TresPerNode=gres/gpu:2 MinMemoryNode=200 Comment=why")
    sh("scontrol update job 1 TimeLimit=-1:00 StdOut=new")
    shown = sh("scontrol show job 1")
    for expected in "TimeLimit=00:14:00", "Comment=why", f"StdOut={berth.folder}/new":
        assert expected in shown
    sh("scontrol release 1")
    assert berth.read("new") == "2 200 a b"
    berth("wait", 1)
    assert "has ended" in sh("scontrol update JobId=1 TimeLimit=5", code=1)
