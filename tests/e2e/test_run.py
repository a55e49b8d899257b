"""`berth run`: a job attached to the command."""

import os
import resource
import signal

import pytest

from harness import after, alive, finish, stat_fields, until, uuids


def catches_signals(pid):
    """Whether the command has heard that its job is running."""
    return stat_fields(pid)[29] != "0"


def test_a_job_gets_cards_and_history_names_them(berth):
    berth.submit("--gpus", 1, "--", *after("never"))
    told = berth.sh("echo $BERTH_JOB_ID $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $BERTH_GPU_UUIDS", "--gpus", 2)
    job, visible, order, cards = told.split()
    assert (visible, order) == ("1,2", "PCI_BUS_ID")
    record = berth.record(job)
    assert uuids(record) == cards.split(",") == [gpu["uuid"] for gpu in berth.json("gpus")[1:3]]
    assert (record["engine"], record["state"], record["exit_code"], record["attempt"]) == ("local", "COMPLETED", 0, 0)


def test_no_gpu_means_empty_and_not_unset(berth):
    assert berth.sh('echo "[${CUDA_VISIBLE_DEVICES-unset}]"', env={"CUDA_VISIBLE_DEVICES": "3"}) == "[]\n"


def test_streams_and_exit_code_are_the_commands(berth):
    result = berth("run", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="in\n", code=7)
    assert (result.stdout, result.stderr) == ("in\n", "oops\n")
    assert "SIGSEGV" in berth("run", "--", "sh", "-c", "ulimit -c 0; kill -SEGV $$", code=139).stderr
    assert berth.record(2)["signal"] == signal.SIGSEGV


def test_arguments_stay_text(berth):
    words = ["a b", "$(touch made)", "", "*", "--gpus", "ü\n"]
    assert berth("run", "printf", "%s|", *words).stdout == "|".join(words) + "|"


@pytest.mark.parametrize("attached", [True, False])
def test_the_job_has_the_submitters_surroundings_and_not_the_daemons(berth, attached):
    berth("status", env={"FIRST": "1"})

    def restrict():
        os.umask(0o027)
        resource.setrlimit(resource.RLIMIT_NOFILE, (321, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    script = "pwd; umask; ulimit -n; echo ${FIRST-no} $MINE; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"
    said = berth("run" if attached else "submit", "--", "sh", "-c", script, env={"MINE": "yes"}, preexec_fn=restrict)
    lines = (said if attached else berth("logs", "--follow", 1)).stdout.split()
    assert lines[:8] == [str(berth.folder), "0027", "321", "no", "yes", "0", "1", "2"]
    assert [int(mask, 16) % 2**31 for mask in lines[9::2]] == [0, 0], "glibc keeps signals 32 and 33 for itself"


def test_it_waits_its_turn(berth):
    berth.submit("--gpus", 3, "--", *after("go"))
    waiting = berth.start("run", "--gpus", 2, "--", "echo", "ran")
    assert "job 2 is waiting (Resources)" in waiting.stderr.readline()
    berth.write("go")
    result = finish(waiting)
    assert result.stdout == "ran\n"
    assert "simulated GPUs 0" in result.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_cancels_a_waiting_job(berth, how):
    waiting = berth.start("run", "--hold", "--", "true")
    assert "JobHeldUser" in waiting.stderr.readline()
    waiting.send_signal(how)
    finish(waiting, -how)
    assert berth.queue() == {}
    assert (berth.record(1)["state"], berth.record(1)["start"]) == ("CANCELLED", None)


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, -2), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_stopping_the_command_ends_a_running_job(berth, how, code):
    running = berth.start("run", "--gpus", 1, "--", "sh", "-c", "echo $$; exec sleep 600")
    pid = int(running.stdout.readline())
    until(lambda: catches_signals(running.pid), "berth to catch signals", needs=running)
    running.send_signal(how)
    finish(running, code)
    assert berth.ended(1)["state"] == "CANCELLED"
    assert not alive(pid)


def test_a_job_may_handle_an_interrupt(berth):
    script = "trap 'echo saved; exit 0' INT; echo ready; while :; do sleep 0.02; done"
    running = berth.start("run", "--", "sh", "-c", script)
    running.stdout.readline()
    until(lambda: catches_signals(running.pid), "berth to catch signals", needs=running)
    running.send_signal(signal.SIGINT)
    assert finish(running).stdout == "saved\n"


def test_cancelling_tells_the_waiting_command(berth):
    waiting = berth.start("run", "--hold", "--", "true")
    waiting.stderr.readline()
    berth("cancel", 1)
    assert "CANCELLED: cancelled by" in finish(waiting, 125).stderr


def test_the_time_limit_sends_term_and_then_kill(berth):
    berth.configure('kill_wait = "1s"')
    script = "trap 'echo warned' TERM; while :; do sleep 0.02; done"
    result = berth("run", "--time", "1s", "--", "sh", "-c", script, code=137)
    assert result.stdout == "warned\n"
    assert "time limit" in result.stderr
    assert berth.record(1)["state"] == "TIMEOUT"


def test_a_graceful_exit_at_the_time_limit_is_no_success(berth):
    berth.sh("trap 'exit 0' TERM; while :; do sleep 0.02; done", "--time", "1s", code=124)
    assert (berth.record(1)["state"], berth.record(1)["exit_code"]) == ("TIMEOUT", 0)


def test_cards_stay_booked_until_the_last_process_is_gone(berth):
    berth.configure('kill_wait = "1s"')
    berth.write("stay", "trap '' TERM; echo $$ >pid; exec sleep 600")
    first = berth.submit("--gpus", 4, "--", "sh", "-c", "env -i setsid -f sh stay; until [ -s pid ]; do :; done")
    assert berth.sh("kill -0 $(cat pid) 2>/dev/null || echo gone", "--gpus", 1) == "gone\n"
    assert berth.record(first)["state"] == "COMPLETED"
