"""Batch jobs, and the commands that look after them."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import Terminal, after, alive, finish, until


def test_jobs_start_in_order_and_say_why_they_wait(berth):
    first = berth.submit("--gpus", 3, "--name", "first", "--time", "1h", "--", *after("go"))
    wide = [berth.submit("--gpus", 4, "--", "sh", "-c", "echo $BERTH_JOB_ID >>order") for _ in range(2)]
    narrow = berth.submit("--gpus", 1, "--", "sh", "-c", "echo $BERTH_JOB_ID >>order")
    assert berth.queue() == {first: "RUNNING", wide[0]: "Resources", wide[1]: "Priority", narrow: "Priority"}
    assert [(gpu["state"], gpu["job"]) for gpu in berth.json("gpus")] == [("allocated", first)] * 3 + [("free", None)]
    assert berth.sh("echo needs no card") == "needs no card\n"
    berth.write("go")
    berth("wait")
    assert berth.read("order").split() == [*wide, narrow]


def test_cards_are_chosen_by_type_and_memory(berth):
    berth.env["BERTH_SIMULATE"] = "1xT4,2xA100,1xH100"
    for request, expected in (
        (["--gpu-type", "a100", "--gpus", 2], "1,2"),
        (["--gpu-mem", "41G"], "3"),
        (["-Gt4:1"], "0"),
    ):
        assert berth.sh("echo $CUDA_VISIBLE_DEVICES", *request).strip() == expected


def test_cpus_and_memory_count_only_when_asked_for(berth):
    berth.configure('cpus = 2\nmemory = "4G"')
    requests = [["-G1"], ["-G1", "--cpus", 2], ["-G1", "--mem", "3G"], ["-G1", "--mem", "2G"], []]
    jobs = [berth.submit(*request, "--", *after("never")) for request in requests]
    assert [berth.queue()[job] for job in jobs] == ["RUNNING"] * 3 + ["Resources", "Priority"]


def test_a_script_is_copied_and_its_directives_are_honoured(berth):
    script = berth.write(
        "job.sh",
        "#!/bin/sh -e\n#SBATCH -J trained --gres=gpu:3 -p gpu\n#SBATCH --output=%x-%j.log -t 5\n"
        'echo "$1 $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES"\n#SBATCH --gpus=4\nfalse\necho unreached\n',
    )
    result = berth("submit", "--gpus", 2, "--hold", "job.sh", "an argument")
    assert result.stdout == "1\n"
    assert "--partition" in result.stderr
    assert "job.sh:5: #SBATCH after the first command is ignored" in result.stderr
    assert berth.json("queue")[0]["time_limit_seconds"] == 300
    script.unlink()
    berth("release", 1)
    assert berth.ended(1)["exit_code"] == 1
    assert berth.read("trained-1.log") == "an argument 1 0,1" == berth("logs", 1).stdout.strip()


def test_a_script_can_come_from_standard_input(berth):
    job = berth.submit("-", input="#!/bin/sh\necho ${SLURM_JOB_ID-plain}")
    assert berth("logs", "-f", job).stdout == "plain\n"


def test_output_and_errors_can_go_to_files(berth):
    (berth.folder / "sub").mkdir()
    berth.write("sub/out", "old text that is longer\n")
    berth("wait", berth.submit("-D", "sub", "-o", "out", "-e", "err", "--", "sh", "-c", "echo a; echo b >&2"))
    berth("wait", berth.submit("-o", "sub/out", "--open-mode=append", "--", "echo", "c"))
    assert (berth.read("sub/out"), berth.read("sub/err")) == ("a\nc", "b")


def test_an_array_keeps_to_its_throttle(berth):
    task = "echo +$BERTH_ARRAY_TASK_ID >>log; until [ -e go ]; do sleep 0.02; done; sleep 0.02; echo - >>log"
    job = berth.submit("--gpus", 1, "--array", "1-11:2%2", "--", "sh", "-c", task)
    waiting = {f"{job}_{index}": "JobArrayTaskLimit" for index in (5, 7, 9, 11)}
    assert berth.queue() == {f"{job}_1": "RUNNING", f"{job}_3": "RUNNING", **waiting}
    assert f"{job}_[5-11:2]" in berth("queue").stdout
    berth("cancel", f"{job}_[7,9]")
    berth.write("go")
    berth("wait", job, code=1)
    events = berth.read("log").split()
    assert sorted(int(event) for event in events if event != "-") == [1, 3, 5, 11]
    assert max(end - 2 * events[:end].count("-") for end in range(len(events))) == 2
    assert len(berth.json("history", job)) == 6
    assert berth("logs", job).stdout.startswith(f"==> {job}_1 <==")


def test_dependencies_follow_the_outcome(berth):
    first = berth.submit("--", *after("go", "exit 1"))
    needs_success = berth.submit("--after", first, "--", "true")
    needs_failure = berth.submit("--after", f"afternotok:{first}", "--", "true")
    chained = berth.submit("--after", needs_success, "--", "true")
    assert berth.queue()[chained] == "Dependency"
    berth.write("go")
    states = [berth.ended(job)["state"] for job in (needs_success, needs_failure, chained)]
    assert states == ["CANCELLED", "COMPLETED", "CANCELLED"]
    assert f"job {first} did not complete" in berth.record(needs_success)["reason"]
    berth("wait", berth.submit("--after", needs_failure, "--", "true"))
    assert "there is no job 99" in berth("submit", "--after", 99, "--", "true", code=1).stderr


def test_a_dependent_job_may_need_what_an_earlier_one_makes(berth):
    first = berth.submit("--", *after("go", "mkdir out; cp /bin/echo made"))
    second = berth.submit("--after", first, "-o", "out/log", "--", "./made", "fine")
    berth.write("go")
    assert berth("logs", "-f", second).stdout == "fine\n"


def test_a_singleton_waits_for_its_namesakes(berth):
    berth.submit("--name", "same", "--", *after("never"))
    assert berth.queue().keys() == {"1"}
    twin = berth.submit("--name", "same", "-d", "singleton", "--", "true")
    berth("wait", berth.submit("--name", "other", "-G1", "-d", "singleton", "--", "true"))
    assert berth.queue()[twin] == "Dependency"


def test_a_held_job_is_passed_over_and_survives_a_restart(berth):
    running = berth.submit("--gpus", 4, "--", *after("go"))
    held, later = (berth.submit("--gpus", 4, "--", "true") for _ in range(2))
    assert "already running" in berth("hold", running, held, code=1).stderr
    berth("stop")
    berth.write("go")
    berth("wait", later)
    assert berth.queue() == {held: "JobHeldUser"}
    berth("release", "--all")
    berth("wait", held)


def test_cancel_ends_the_whole_family(berth):
    job = berth.submit("--gpus", 4, "--", "sh", "-c", "setsid sleep 600 & echo $! >pid; kill -STOP $$")
    waiting = berth.submit("--gpus", 1, "--", "touch", "ran")
    pid = int(berth.read("pid"))
    berth("cancel", "--all")
    assert (berth.ended(job)["state"], berth.record(job)["signal"]) == ("CANCELLED", 15)
    assert not alive(pid)
    assert "never started" in berth("logs", waiting, code=1).stderr
    assert "already ended" in berth("cancel", job).stderr
    assert "there is no job 99" in berth("cancel", 99, code=1).stderr


def test_wait_without_ids_reports_each_failure_once(berth):
    berth("wait")
    berth.submit("--", "sh", "-c", "exit 3")
    until(lambda: berth.queue() == {})
    assert "job 1 FAILED with exit code 3" in berth("wait", code=1).stderr
    berth("wait")
    berth("wait", 1, code=1)


def test_wait_covers_jobs_that_jobs_submit_and_never_itself(berth):
    berth.submit("-G1", "--", "sh", "-c", "berth submit -G1 -- sh -c 'sleep 0.2; echo child >>log'; berth wait")
    berth("wait")
    assert berth.read("log") == "child"


def test_logs_follow_a_job_from_before_its_start_to_its_end(berth):
    job = berth.submit("--hold", "--", "sh", "-c", "echo one; " + after("go", "echo two >&2")[2])
    assert "has not started" in berth("logs", job).stderr
    follower = berth.start("logs", "-f", job)
    berth("release", job)
    assert follower.stdout.readline() == "one\n"
    berth.write("go")
    assert finish(follower).stdout == "two\n"


def test_a_long_queue_is_listed_whole(berth):
    berth.submit("--array", "0-2999", "--after", berth.submit("--hold", "--", "true"), "--", "true")
    berth("hold", "2_[1-2999:2]")
    berth("stop")
    assert berth.queue() == {
        "1": "JobHeldUser",
        **{f"2_{i}": ("Dependency", "JobHeldUser")[i % 2] for i in range(3000)},
    }
    assert berth.json("queue", "--user", "nobody-at-all") == []


def test_a_terminal_gets_the_front_of_the_queue_in_colour(berth):
    for _ in range(102):
        berth.submit("--hold", "--", "true")
    shown = Terminal(berth, "queue").expect("--all shows them")
    assert (shown.count("JobHeldUser"), "\x1b[" in shown) == (100, True)
    berth.env["NO_COLOR"] = "1"
    assert "\x1b" not in Terminal(berth, "queue", "--all").expect("\n102 ")


@pytest.mark.parametrize("command", [["queue"], ["history"], ["history", 1], ["wait", 1], ["queue", "--json"]])
def test_a_name_cannot_steer_the_terminal(berth, command):
    name = "\x1b[2J\n\x9b"
    berth.submit("--name", name, "--", "false")
    berth.submit("--name", name, "--hold", "--", "true")
    assert berth.ended(1)["name"] == name
    result = berth(*command, code=None)
    assert not set("\x1b\x9b") & set(result.stdout + result.stderr)


def test_the_first_commands_agree_on_one_daemon(berth):
    racers = [berth.start("submit", "--hold", "--", "true") for _ in range(8)]
    assert sorted(int(finish(racer).stdout) for racer in racers) == list(range(1, 9))


def test_the_daemon_keeps_nothing_of_the_command_that_started_it(berth):
    read_end, write_end = os.pipe()
    pid = berth.json("status", env={"TOKEN": "secret"}, pass_fds=[write_end])["pid"]
    os.close(write_end)
    with open(read_end, "rb") as pipe, open(f"/proc/{pid}/environ", "rb") as environment:
        assert pipe.read() == b""
        assert b"secret" not in environment.read()
    assert os.readlink(f"/proc/{pid}/cwd") == "/"


def test_with_no_set_up_state_is_in_the_users_own_folder(berth):
    del berth.env["BERTH_HOME"]
    assert berth.sh("HOME=$PWD/other berth run --gpus 1 -- printenv BERTH_JOB_ID", "--gpus", 2) == "1\n"
    assert not (berth.folder / "other").exists()
    assert berth.json("status")["home"] == str(berth.folder / ".local/state/berth-simulated")


def test_serve_runs_in_the_foreground_until_it_is_stopped(berth):
    daemon = berth.start("serve", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert daemon.stderr.readline().split() == ["engine", "local"]
    daemon.send_signal(signal.SIGHUP)
    assert berth.daemon() == daemon.pid
    assert "already running" in berth("serve", code=1).stderr
    berth("stop")
    finish(daemon)
    assert "not running" in berth("stop").stderr


def sleeps_for_long(pid):
    """Whether the process is blocked in epoll_wait with no timeout that is due within the next half hour."""
    _, *arguments = Path(f"/proc/{pid}/syscall").read_text().split()
    if len(arguments) < 4:  # It is running, or is outside any system call.
        return False
    descriptor, _, _, timeout = (int(argument, 16) & 0xFFFFFFFF for argument in arguments[:4])
    with suppress(FileNotFoundError):
        return timeout > 1_800_000 and os.readlink(f"/proc/{pid}/fd/{descriptor}") == "anon_inode:[eventpoll]"
    return False


def test_an_idle_daemon_sleeps_and_has_no_process_for_waiting_jobs(berth):
    # Some systems show a process's system call only to its ancestors.
    daemon = berth.start("serve")
    daemon.stderr.readline()
    berth("run", "--", "true")
    berth.submit("--hold", "--array", "0-999", "--", "true")
    children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children")
    until(lambda: not children.read_text(), "the daemon's children to end", needs=daemon)
    until(lambda: sleeps_for_long(daemon.pid), "the daemon to sleep", needs=daemon)
    assert "anon_inode:[timerfd]" not in [os.readlink(path) for path in Path(f"/proc/{daemon.pid}/fd").iterdir()]
    assert len(berth.queue()) == 1000
    berth("stop")
    finish(daemon)


def test_a_daemon_whose_home_is_deleted_ends(berth):
    pid = berth.daemon()
    berth("history")
    shutil.rmtree(berth.home)
    until(lambda: not alive(pid))
