"""A full disk and a reboot."""

import os
import shutil
from contextlib import suppress

import pytest

from harness import after, alive, kill, parent_of, until


def fill(path):
    with suppress(OSError), open(path, "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_full_disk_is_named_and_loses_nothing(machine):
    root, alice = machine.root, machine.alice
    machine.home.mkdir()
    with machine.mounted("-t", "tmpfs", "-o", "size=8M,mode=755", "small", machine.home):
        root("status")
        running = alice.submit("--gpus", 4, "--", "sh", "-c", "echo $$ >pid; " + after("go", "exit 3")[2])
        waiting = alice.submit("--gpus", 1, "--", "sh", "-c", "echo once >>ran")
        pid = int(alice.read("pid"))
        fill(machine.home / "filler")

        # The database's log may have room left.
        until(lambda: alice("submit", "--hold", "--", "true", code=None).returncode)
        result = alice("submit", "--", "touch", "refused", code=1)
        assert "the disk is full" in result.stderr
        assert result.stdout == ""
        assert "the disk is full" in alice("run", "--", "touch", "refused", code=125).stderr
        alice.write("go")
        until(lambda: not alive(pid))
        kill(root.daemon())
        until(lambda: "no job can start" in root("queue").stderr)
        assert waiting in alice.queue()

        os.unlink(machine.home / "filler")
        alice("wait", waiting)
        assert (alice.record(running)["exit_code"], alice.read("ran")) == (3, "once")
        assert not (alice.folder / "refused").exists()
        assert root.json("status")["warnings"] == []
        root("stop")


def test_a_job_that_finds_no_room_for_its_script_waits_for_some(machine):
    root, alice = machine.root, machine.alice
    root("status")
    alice.write("large.sh", "#!/bin/sh\necho once >>ran\n" + "#" * 300_000)
    with machine.mounted("-t", "tmpfs", "-o", "size=128K,mode=711", "small", machine.home / "run"):
        job = alice.submit("large.sh")
        until(lambda: "No space left" in alice("queue").stderr)
    alice("wait", job)
    assert alice.read("ran") == "once"


def test_after_a_reboot_running_jobs_are_lost_and_waiting_ones_run(service):
    root, alice = service.root, service.alice
    running = alice.submit("--gpus", 4, "--", "sh", "-c", "echo $$ >>pid; exec sleep 600")
    waiting = alice.submit("--gpus", 4, "--", "true")
    pid = int(alice.read("pid"))
    for victim in root.daemon(), parent_of(pid), pid:
        kill(victim)
    # The start mark is not synced, so a power cut can take it.
    (service.home / f"run/{running}.attempt").write_text("berth-attempt 1\n")
    with service.mounted("--bind", root.write("boot", "another-boot\n"), "/proc/sys/kernel/random/boot_id"):
        root("wait", waiting)
    assert "LOST: the machine restarted" in alice("wait", running, code=1).stderr
    assert alice.read("pid") == str(pid)
    for cgroup in reversed([path for path in service.cgroups() if path.endswith(f"job-{running}")]):
        os.rmdir(cgroup)


@pytest.mark.parametrize("restart", [False, True])
def test_prune_frees_a_disk_that_a_jobs_log_has_filled(machine, restart):
    root = machine.root
    machine.home.mkdir()
    with machine.mounted("-t", "tmpfs", "-o", "size=12M,mode=755", "small", machine.home):
        root("run", "--", "true")
        quiet = root.submit("--", "sh", "-c", "echo kept; echo >started; " + after("done")[2])
        loud = root.submit("--", *after("go", "exec yes"))
        root.read("started")
        if restart:
            root("stop")
        root.write("go")
        log = machine.home / f"logs/{loud}.out"
        until(lambda: shutil.disk_usage(machine.home).free < 65536)
        until(lambda: root("history", "prune", "--before", "0s", "--logs", code=None) and not log.exists())
        root("run", "--", "true")
        root.write("done")
        root("wait", quiet)
        assert root("logs", quiet).stdout == "kept\n"
        root("stop")
