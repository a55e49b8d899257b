"""The harness's own waits: they give up early on what cannot happen, and never on what is only slow."""

import subprocess
import sys

import pytest

import waiting
from harness import Terminal, finish, until


def test_a_wait_names_its_condition_and_ends_with_the_process_that_it_needs():
    with subprocess.Popen(["false"]) as process, pytest.raises(AssertionError, match="1 > 2.*has ended with 1"):
        until(lambda: 1 > 2, needs=process)


def test_a_terminal_is_not_watched_after_berth_has_ended(berth):
    terminal = Terminal(berth, "--version")
    with pytest.raises(AssertionError, match="'never' after 'berth .*berth has ended with 0"):
        terminal.expect("never")
    terminal.hang_up()


def test_a_daemon_counts_among_the_tests_processes(berth):
    assert waiting.has_owner_tag(berth.daemon())


def test_a_command_is_given_up_when_every_process_sleeps(berth, monkeypatch):
    job = berth.submit("--hold", "--", "true")
    with monkeypatch.context() as patch:
        patch.setattr(waiting, "longest_sleep", 0.5)
        with pytest.raises(AssertionError, match="the end of .*wait.*asleep"):
            berth("wait", job)


def test_a_process_that_works_is_waited_for(monkeypatch):
    monkeypatch.setattr(waiting, "longest_sleep", 0.5)
    work = "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass\nprint('done')"
    assert finish(subprocess.Popen([sys.executable, "-Sc", work], stdout=subprocess.PIPE)).stdout == b"done\n"
