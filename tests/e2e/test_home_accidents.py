"""Somebody deletes, empties or replaces a file or folder of the home while the daemon runs."""

import os
import shutil
from pathlib import Path

import pytest

from harness import after, alive, kill, parent_of, until


def delete(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def empty(path):
    if path.is_dir():
        for child in path.iterdir():
            delete(child)
    else:
        os.truncate(path, 0)


def replace_with_junk(path):
    new = path.parent.parent / "junk"
    new.write_bytes(b"junk" * 4096)
    if path.is_dir():
        delete(path)
    new.replace(path)


def write_over(path):
    path.write_bytes(b"junk" * 4096)


def replace_with_copy(path):
    """As when a backup is restored."""
    old = path.parent.parent / "old"
    path.rename(old)
    (shutil.copytree if old.is_dir() else shutil.copy)(old, path)


FILE_HARMS = delete, empty, replace_with_junk, write_over, replace_with_copy
FOLDER_HARMS = delete, empty, replace_with_junk, replace_with_copy
ACCIDENTS = [
    *((name, harm) for name in ("queue.db", "queue.db-wal", "run/2.attempt") for harm in FILE_HARMS),
    *((name, harm) for name in ("run", "logs", "health") for harm in FOLDER_HARMS),
    *((name, harm) for name in ("berth.sock", "daemon.lock", "daemon.log") for harm in (delete, replace_with_junk)),
    *((name, harm) for name in ("history.db", "history.db-wal", "history.db-shm") for harm in (delete, empty)),
    ("history.db", replace_with_copy),
]
# Nothing is lost by these, so there is nothing to say.
HARMLESS = {"history.db-wal", "history.db-shm", ("health", replace_with_copy)}


def warnings(berth):
    return berth.json("status")["warnings"]


@pytest.mark.parametrize(("name", "harm"), ACCIDENTS, ids=lambda value: getattr(value, "__name__", value))
def test_status_says_so_and_nothing_afterwards_is_lost(berth, name, harm):
    berth("run", "--", "true")
    running = berth.submit("--gpus", 3, "--", "sh", "-c", "echo once >>started; " + after("go", "exit 3")[2])
    waiting = berth.submit("--gpus", 1, "--after", f"afterany:{running}", "--", "sh", "-c", "echo once >>waited")
    (spare,) = (card["uuid"] for card in berth.json("gpus") if card["state"] == "free")
    berth("drain", spare)
    berth.read("started")
    berth("history")
    daemon = berth.daemon()

    harm(berth.home / name)

    later = berth.submit("--hold", "--", "sh", "-c", "echo once >>later")
    if not {name, (name, harm)} & HARMLESS:
        assert [line for line in warnings(berth) if "deleted" in line] != []
    assert berth.daemon() == daemon
    # The next daemon must find all of it.
    kill(daemon)
    assert berth.queue() == {running: "RUNNING", waiting: "Dependency", later: "JobHeldUser"}
    assert [card["state"] for card in berth.json("gpus") if card["uuid"] == spare] == ["drained"]
    berth("release", later)
    berth.write("go")
    assert berth.ended(running)["exit_code"] == 3
    assert [berth.ended(job)["state"] for job in (waiting, later)] == ["COMPLETED"] * 2
    assert [berth.read(file) for file in ("started", "waited", "later")] == ["once"] * 3


def test_an_older_copy_of_the_queue_runs_no_job_again(berth):
    job = berth.submit("--hold", "--", "sh", "-c", "echo once >>ran")
    berth("stop")
    backup = (berth.home / "queue.db").read_bytes()
    berth("release", job)
    berth("wait", job)
    (berth.home / "queue.db").write_bytes(backup)
    assert "queue.db.found" in warnings(berth)[0]
    assert (berth.home / "queue.db.found").read_bytes() == backup
    berth("stop")
    assert berth.queue() == {}
    assert berth.submit("--", "true") == "2"
    berth("wait")
    assert berth.read("ran") == "once"


def test_a_command_that_was_written_over_fails_its_job_and_says_so(berth):
    # The script is larger than what SQLite keeps in memory.
    berth.write("large.sh", "#!/bin/sh\n" + "#" * 4_000_000)
    job = berth.submit("--hold", "large.sh")
    berth("stop")
    berth("status")
    write_over(berth.home / "queue.db")
    assert "1 waiting task lost the command" in warnings(berth)[0]
    assert "its command was lost" in berth.ended(job)["reason"]
    berth("run", "--", "true")


def test_changes_are_refused_while_the_queue_cannot_be_written_out(berth):
    job = berth.submit("--hold", "--", "true")
    (berth.home / "queue.db.new").mkdir()
    (berth.home / "queue.db").unlink()
    for command in ["submit", "--", "true"], ["cancel", job]:
        assert "queue.db was deleted, emptied or replaced, and cannot be made again" in berth(*command, code=1).stderr
    assert "the queue takes no changes" in warnings(berth)[0]
    (berth.home / "queue.db.new").rmdir()
    until(lambda: (berth.home / "queue.db").exists())
    berth("stop")
    assert berth.queue() == {job: "JobHeldUser"}


def test_waiting_tasks_run_after_the_logs_folder_has_gone(berth):
    first = berth.submit("--gpus", 4, "--", "sh", "-c", "echo >started; " + after("go")[2])
    array = berth.submit("--gpus", 1, "--array", "1-20", "--", "echo", "ran")
    berth.read("started")
    shutil.rmtree(berth.home / "logs")
    berth.write("go")
    until(Path(berth.home / f"logs/{array}_20.out").exists, "the last task's log, without a command's help")
    berth("wait", first, array)
    assert berth("logs", f"{array}_20").stdout == "ran\n"


def test_a_record_says_that_its_output_was_deleted(berth):
    job = berth.submit("--", "sh", "-c", "echo >started; " + after("go")[2])
    berth.read("started")
    empty(berth.home / "logs")
    assert "its output is lost" in warnings(berth)[0]
    berth.write("go")
    assert "its output is lost" in berth.ended(job)["note"]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("harm", [delete, empty])
def test_a_job_whose_attempt_file_has_gone_can_be_cancelled(berth, harm, restart):
    job = berth.submit("--", "sh", "-c", "echo $$ >pid; exec sleep 600")
    pid = int(berth.read("pid"))
    harm(berth.home / f"run/{job}.attempt")
    if restart:
        kill(berth.daemon())
    berth("cancel", job)
    assert berth.ended(job)["state"] == "CANCELLED"
    assert not alive(pid)


def test_a_job_that_loses_its_attempt_file_and_its_supervisor_is_still_ended(berth):
    job = berth.submit("--", "sh", "-c", "echo $$ >pid; exec sleep 600")
    pid = int(berth.read("pid"))
    shutil.rmtree(berth.home / "run")
    kill(parent_of(pid))
    assert berth.ended(job)["state"] == "LOST"
    assert not alive(pid)


def test_a_hidden_child_of_a_job_without_a_cgroup_ends_with_its_lost_job(berth):
    # It leaves the job's session and parent, and has neither its environment nor its descriptors.
    hide = "setsid -f env -i sh -c 'echo $$ >child; exec sleep 600' </dev/null >/dev/null 2>&1"
    job = berth.submit("--gpus", 1, "--", "sh", "-c", f"{hide}; echo $$ >pid; exec sleep 600")
    child, pid = int(berth.read("child")), int(berth.read("pid"))
    kill(parent_of(pid))
    assert "what it could find" in berth.ended(job)["reason"]
    assert not alive(child)
