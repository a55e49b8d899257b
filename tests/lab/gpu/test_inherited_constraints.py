"""The command that happens to start a personal queue's daemon must not decide what later jobs get."""

import os
import resource

import pytest

PROBE = "echo $(nproc) $(nice) $(ulimit -f)"


def constrain():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.nice(3)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))


@pytest.fixture
def alice(machine):
    user = machine.alice
    user.env.update(BERTH_HOME=str(user.folder / "queue"), BERTH_SIMULATE="1")
    yield user
    user.clear_up()


def test_a_later_job_gets_what_its_own_command_has(alice):
    running = alice.submit("--", "sleep", "600", preexec_fn=constrain)
    assert "a nice value of" in alice.json("status")["warnings"][0]
    assert alice.sh(PROBE).split() == [str(len(os.sched_getaffinity(0))), str(os.nice(0)), "unlimited"]
    assert (alice.queue(), alice.json("status")["warnings"]) == ({running: "RUNNING"}, [])


def test_a_daemon_that_was_started_on_purpose_stays_and_says_what_it_passes_on(alice):
    serving = alice.start("serve", preexec_fn=constrain)
    serving.stderr.readline()
    result = alice("run", "--", "true")
    assert "a lower `ulimit -f`" in result.stderr
    assert alice.daemon() == serving.pid
    alice("stop")
    serving.communicate()
