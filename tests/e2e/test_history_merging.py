"""Records of one attempt that arrive in parts, from several writers at once."""

import json

import pytest

from harness import finish
from histories import START, card, lines, load, stamp

pytestmark = pytest.mark.usefixtures("either_store")

PARTS = [
    {"state": "RUNNING", "user": "alice"},
    {"state": "RUNNING", "gpus": [card(0, 0), card(0, 1)], "isolation": "cgroup"},
    {"state": "FAILED", "exit_code": 1, "end": stamp(START + 60), "gpu_utilisation": 80},
    {"state": "TIMEOUT", "name": "train", "end": stamp(START + 60), "submit": stamp(START - 5)},
]


def part(job, fields):
    return {"engine": "slurm", "job": str(job), "host": "n0", "start": stamp(START), **fields}


def assert_whole(record):
    keys = "user", "isolation", "gpu_utilisation", "state", "exit_code", "name", "submit"
    assert [record[key] for key in keys] == ["alice", "cgroup", 80, "TIMEOUT", None, "train", stamp(START - 5)]
    assert [gpu["uuid"] for gpu in record["gpus"]] == [card(0, 0)["uuid"], card(0, 1)["uuid"]]


def test_writers_at_the_same_time_lose_nothing_of_each_others(berth):
    jobs = range(1, 601)
    load(berth, [part(job, {"state": "RUNNING"}) for job in jobs[::2]])
    for number, fields in enumerate(PARTS):
        berth.write(f"part{number}", lines(part(job, fields) for job in jobs))
    writers = [berth.start("history", "import", f"part{number}") for number in range(len(PARTS))]
    for writer in writers:
        finish(writer)
    records = berth.json("history", "--all")
    assert len(records) == len(jobs)
    for record in records:
        assert_whole(record)
    assert berth("history", "import", "part0", "part1", "part2", "part3").stdout.startswith("0 added, 0 updated")


def test_a_search_sees_the_spool_and_the_store_as_one_record(berth):
    load(berth, [part(1, {"state": "RUNNING", "name": "train", "gpus": [card(0, 0)]})])
    folder = berth.home / "spool/done"
    folder.mkdir(parents=True)
    (folder / "1@n0@0.0.json").write_text(f"n0 boot\n{json.dumps(part(1, PARTS[2]))}\n")
    search = "history", "--name", "train", "--failed", "--gpu", card(0, 0)["uuid"]
    (before,) = berth.json(*search)
    assert before["gpu_utilisation"] == 80
    assert berth.json("history", "--state", "RUNNING") == []
    assert berth("history", "sync").stdout.startswith("1 forwarded")
    assert berth.json(*search) == [before]
