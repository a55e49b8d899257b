"""A job's command outlasts the job: `show`, `rerun`, and `scontrol requeue`."""

import pytest

from harness import after, kill, until, uuids

SECRET = "a-long-secret-value"


def files_with_secret(berth):
    berth("stop")
    return [path.name for path in berth.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_show_has_a_job_while_it_waits_runs_and_after_its_end(berth):
    command = [*after("go", "echo out; exit 3"), "a b", "\x1b[2J"]
    (berth.folder / "sub").mkdir()
    job = berth.submit("--hold", "--gpus", 2, "--time", "2h", "--mem", "1G", "-D", "sub", "-e", "%j.err", *command)
    shown = berth.json("show", job)
    assert (shown["job"], shown["name"], shown["state"], shown["command"]) == (job, "sh", "PENDING", command)
    assert (shown["workdir"], shown["gpus"]) == (str(berth.folder / "sub"), [])
    assert (shown["gpu_count"], shown["time_limit_seconds"], shown["memory_mib"]) == (2, 7200, 1024)

    berth("release", job)
    assert (berth.json("show", job)["state"], len(berth.json("show", job)["gpus"])) == ("RUNNING", 2)
    berth.write("sub/go")
    record = berth.ended(job)
    kill(berth.daemon())
    shown = berth.json("show", "last")
    assert (shown["state"], shown["exit_code"], shown["command"], uuids(shown)) == ("FAILED", 3, command, uuids(record))
    assert (shown["output"], shown["error"]) == (f"{berth.home}/logs/1.out", f"{berth.folder}/sub/1.err")
    text = berth("show", job).stdout
    assert "--gpus 2 --mem 1G --time 2:00:00" in text
    assert ("'a b'" in text, "\x1b" in text, uuids(record)[0] in text) == (True, False, True)
    assert "there is no job 9" in berth("show", 9, code=1).stderr


def test_a_command_stays_in_the_private_store_alone(berth):
    berth("run", "--", "true", SECRET, env={"TOKEN": SECRET})
    assert SECRET not in berth("history", "export").stdout + berth("slurm", "scontrol", "show", "job", 1).stdout
    assert files_with_secret(berth) == ["queue.db"]
    assert (berth.home / "queue.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("way", ["never kept", "expiry", "prune"])
def test_a_command_that_is_no_longer_kept_leaves_no_trace(berth, way):
    berth.configure({"never kept": 'keep_commands = "0"', "expiry": 'keep_commands = "1s"', "prune": ""}[way])
    job = berth.submit("true", env={"TOKEN": SECRET})
    berth("wait", job)
    if way == "prune":
        berth("history", "prune", "--before", "2100-01-01")
    else:
        until(lambda: berth.json("show", job)["command"] is None, "the command to expire")
        assert berth.json("show", job)["state"] == "COMPLETED"
        assert "no longer kept" in berth("rerun", job, code=1).stderr
    assert files_with_secret(berth) == []


def test_the_oldest_commands_make_room_for_new_jobs(berth):
    berth.configure('room_per_user = "1M"')
    for _ in range(5):
        berth("run", "--", "true", env={f"V{i}": "x" * 100_000 for i in range(3)})
    kill(berth.daemon())
    assert [berth.json("show", job)["command"] is not None for job in range(1, 6)] == [False] * 2 + [True] * 3


def test_kept_commands_outlive_a_deleted_database(berth):
    berth("run", "--", "echo", "kept")
    (berth.home / "queue.db").unlink()
    berth("run", "--", "true")
    kill(berth.daemon())
    assert berth.json("show", 1)["command"] == ["echo", "kept"]


def test_a_rerun_has_the_old_script_folder_and_environment(berth):
    first = berth.submit("--hold", "true")
    script = berth.write("job.sh", '#!/bin/sh\n#SBATCH --gres=gpu:2\necho "$1 $V $PWD $SLURM_GPUS_ON_NODE"\n')
    job = berth.submit("--after", first, "--time", 10, "--name", "old", "job.sh", "a b", env={"V": "old"})
    berth("cancel", first)
    berth("wait", job, code=1)
    script.write_text("#!/bin/sh\necho changed\n")
    assert berth("show", "--script", job).stdout.startswith("#!/bin/sh\n#SBATCH")
    assert berth.json("show", job)["command"] == [str(script), "a b"]

    again = berth("rerun", job, "--gpus", 1, "--time", "+5", cwd="/", env={"V": "new"})
    assert (again.stdout, "has changed since" in again.stderr) == ("3\n", True)
    assert berth.ended(3)["name"] == "old"
    assert berth("logs", 3).stdout == f"a b old {berth.folder} 1\n"
    assert berth.json("show", 3)["time_limit_seconds"] == 900
    assert "can never run" in berth("rerun", 3, "--gpus", 5, code=1).stderr
    assert "nothing of job 3 has failed" in berth("rerun", 3, "--failed", code=1).stderr


def test_only_failed_tasks_run_again_with_their_indices_parameters_and_count(berth):
    task = "echo $BERTH_ARRAY_TASK_ID/$BERTH_ARRAY_TASK_COUNT {v} >>ran; [ -e mended ] || [ {v} = ok ]"
    job = berth.submit("--hold", "--param", "v=ok,x,ok,y,z,w", "--array", "%1", "sh", "-c", task)
    berth("cancel", f"{job}_6")
    berth("release", job)
    berth("wait", job, code=1)
    berth.write("ran")
    berth.write("mended")
    again = berth("rerun", job, "--failed")
    assert f"berth rerun '{job}_6'" in again.stderr
    berth("wait", again.stdout.strip())
    assert berth.read("ran").splitlines() == ["2/6 x", "4/6 y", "5/6 z"]
    assert berth.json("show", "last")["array"] == "2,4-5%1"

    berth.write("ran")
    for tasks in "last_4", f"{job}_[1,6]":
        berth("wait", berth("rerun", tasks).stdout.strip())
    assert berth.read("ran").splitlines() == ["4/6 y", "1/6 ok", "6/6 w"]
    assert "no task" in berth("rerun", f"{job}_[6-7]", code=1).stderr


def test_an_attached_job_is_run_again_in_the_background(berth):
    berth("run", "--gpus", 1, "--", "echo", "hello")
    assert berth("logs", "-f", berth("rerun", "last").stdout.strip()).stdout == "hello\n"


def test_scontrol_requeues_an_ended_job_under_its_own_id(berth, sh):
    sh("sbatch -W -o out --wrap 'echo run $SLURM_RESTART_COUNT; [ -e mended ]'", code=1)
    berth.write("mended")
    sh("scontrol requeue 1")
    berth("wait", 1)
    assert berth.read("out") == "run\nrun 1"
    assert [(each["attempt"], each["state"]) for each in berth.json("history", 1)] == [(0, "FAILED"), (1, "COMPLETED")]
    sh("sbatch -W --no-requeue --wrap true")
    assert "--no-requeue" in sh("scontrol requeue 2", code=1)


def test_one_ended_task_is_requeued_and_no_other_even_after_a_crash(berth, sh):
    berth.configure("cpus = 1")
    job = berth.submit("--array", "1-3", "sh", "-c", "echo $BERTH_JOB_ID >>ran")
    berth("wait", job)
    blocker = berth.submit(*after("go"))
    sh(f"scontrol requeue {job}_2")
    kill(berth.daemon())
    assert set(berth.queue()) == {blocker, f"{job}_2"}
    berth.write("go")
    berth("wait")
    assert berth.read("ran").split() == ["1_1", "1_2", "1_3", "1_2"]
    sh(f"scontrol requeue {job}")
    berth("wait")
    assert [each["attempt"] for each in berth.json("history", f"{job}_2")] == [0, 1, 2]
