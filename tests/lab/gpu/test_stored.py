"""What earlier versions stored and sent, in tests/stored, must open whole."""

import json
import shutil
import socket
import struct
from pathlib import Path

import pytest

from harness import ROOT, program, until
from postgres import postgres_server


@pytest.fixture(params=sorted(path.parent.name for path in ROOT.glob("tests/stored/*/export.jsonl")))
def stored(request):
    return ROOT / "tests/stored" / request.param


def has(new, old):
    """A later version may add keys."""
    if isinstance(old, dict):
        return all(key in new and has(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has, new, old))
    return new == old


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


def export(user):
    return entries(user("history", "export").stdout + user("history", "export", "--faults").stdout)


def test_a_state_folder_keeps_its_queue_history_logs_and_drains(machine, stored):
    root, alice = machine.root, machine.alice
    shutil.copytree(stored / "home", machine.home)
    shutil.chown(machine.home / "logs/2.out", "alice")
    work = Path("/run/stored/alice")
    work.mkdir(parents=True)
    shutil.chown(work, "alice")
    try:
        root("status")
        assert has(alice.json("queue"), json.loads((stored / "queue.json").read_text()))
        jobs = {each["job"]: each for each in root.json("history")}
        for old in entries((stored / "export.jsonl").read_text()):
            if old.get("engine") == "local" and old["name"] != "lost":
                assert has(jobs[old["job"]], old)
        assert [(each["state"], each["exit_code"]) for each in jobs.values() if each["name"] in ("ends", "lost")] == [
            ("FAILED", 7),
            ("LOST", None),
        ]
        assert alice("logs", 2).stdout == "kept output\n"
        assert [(card["drain_reason"] or "")[:9] for card in alice.json("gpus")] == ["", "", "noisy fan", "fell off "]
        alice("release", "--all")
        alice("wait", code=1)
        expected = ["after s4 ", "task s3 1", "task s3 3"]
        if stored.name != "1":
            # From version 2 on, there are also a sweep with its notice, and the commands of jobs that have ended.
            expected += ["a b", "c", "end"]
            until(lambda: "end" in (work / "ran").read_text())
            assert alice.json("show", 2)["command"] == ["sh", "-c", "echo kept output; exit 3"]
        assert sorted((work / "ran").read_text().splitlines()) == sorted(expected)
        assert alice.submit("--", "true") not in jobs
    finally:
        shutil.rmtree(work.parent)


def test_a_spool_is_forwarded(machine, stored):
    shutil.copytree(stored / "spool", machine.home / "spool")
    assert machine.root("history", "sync").stdout.startswith("3 forwarded")
    ended, lost, fault = export(machine.root)
    assert (ended["job"], ended["exit_code"], lost["job"], fault["code"]) == ("11", 2, "12", 79)
    (written,) = entries(next(stored.glob("spool/done/*")).read_text().partition("\n")[2])
    assert has(ended, {**written, "faults": ended["faults"]})


def test_an_export_comes_back_the_same(machine, stored):
    machine.root("history", "import", stored / "export.jsonl")
    assert has(export(machine.root), entries((stored / "export.jsonl").read_text()))


def test_a_postgres_database_opens(machine, stored):
    shutil.copy(program().with_name("berth-pg"), machine.root.binary.parent)
    with postgres_server() as server:
        database = server.new_database()
        server.sql(database, (stored / "postgres.sql").read_text())
        machine.root.configure(f'database = "{server.address(database)}"')
        machine.root("history", "sync")
        assert has(export(machine.root), entries((stored / "export.jsonl").read_text()))


def test_an_earlier_commands_calls_are_answered(service, stored):
    service.root("run", "--", "true")
    # Each reply's place in the list of replies, in src/queue/protocol.h.
    replies = {"submit": 2, "cancel": 5, "queue": 8, "gpus": 10, "status": 11, "why": 12}
    for name, reply in replies.items():
        body = (stored / "wire" / name).read_bytes()
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(service.home / "berth.sock"))
            client.sendall(b"B\1" + struct.pack("<I", len(body)) + body)
            assert (name, client.recv(7)[6]) == (name, reply)
