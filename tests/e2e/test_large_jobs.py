"""What is done in slices or printed in parts must come to the same as it would have in one piece."""

import csv
import io
import json
import os
import socket
import sqlite3
from collections import Counter
from contextlib import closing

import wire
from harness import finish, kill, until
from histories import card, load, record

TASKS = 12_000  # More than one slice, one page, or one part of a table.


def held_array(berth, tasks=TASKS):
    return berth.submit("--hold", "--array", f"1-{tasks}", "--", "true")


def test_a_cancel_that_is_cut_off_by_a_crash_is_finished_and_starts_nothing(berth):
    blocker = berth.submit("--gpus", 4, "--", "sleep", "600")
    array = berth.submit("--gpus", 1, "--array", f"1-{3 * TASKS}", "--", "touch", "ran")
    berth.submit("--after", f"afterany:{array}", "--", "touch", "ran")
    daemon = berth.daemon()
    cancelling = berth.start("cancel", "--all")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(berth.home / "berth.sock"))
        until(lambda: client.sendall(wire.locate(int(array), 1)) or b"cancelled by" in wire.reply(client))
        client.sendall(wire.locate(int(array), 3 * TASKS))
        assert b"cancelled by" not in wire.reply(client), "no question was answered between the slices"
    kill(daemon)
    finish(cancelling)
    berth("wait", blocker, code=1)
    assert berth.queue() == {}
    assert not (berth.folder / "ran").exists()
    rows = berth("slurm", "sacct", "-nP", "-j", array, "-o", "state,nodelist").stdout.splitlines()
    assert Counter(rows) == {f"CANCELLED by {os.getuid()}|None assigned": 3 * TASKS}


def test_every_listing_has_each_task_once_and_in_order(berth):
    ended, waiting = held_array(berth), held_array(berth)
    berth("cancel", ended, f"{waiting}_7")
    ids = {job: [f"{job}_{index}" for index in range(1, TASKS + 1)] for job in (ended, waiting)}
    ids[waiting].remove(f"{waiting}_7")
    over = [*ids[ended], f"{waiting}_7"]

    assert [row["job"] for row in berth.json("queue")] == ids[waiting]
    assert berth("slurm", "squeue", "-hr", "-o", "%i").stdout.split() == ids[waiting]
    assert berth("slurm", "squeue", "-hr", "-t", "all", "-o", "%i").stdout.split() == ids[waiting] + over
    assert berth("slurm", "sacct", "-nP", "--array", "-o", "jobid").stdout.split() == over + ids[waiting]
    assert sorted(row["job"] for row in berth.json("history", "--all")) == sorted(over)
    rows = csv.DictReader(io.StringIO(berth("history", "--csv").stdout))
    assert sorted(row["job"] for row in rows) == sorted(over)
    heading, *lines = berth("history", "--all").stdout.splitlines()
    assert (heading.split()[0], sorted(line.split()[0] for line in lines)) == ("JOB", sorted(over))
    widths = {len(line) for line in berth("slurm", "squeue", "-r", "-t", "all", "-o", "%#i|").stdout.splitlines()}
    assert widths == {len(f"{ended}_{TASKS}|")}


def test_jobs_that_take_several_pages_are_merged_with_those_that_have_ended(berth):
    berth("status")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(berth.home / "berth.sock"))
        for token in range(1500):
            client.sendall(wire.submit(token, hold=True))
            assert wire.reply(client)[0] == wire.ACCEPTED
    berth("cancel", *range(1, 1501, 3))
    rows = [line.split()[0] for line in berth("slurm", "sacct", "-nP", "-o", "jobid,state").stdout.splitlines()]
    assert rows == [f"{job}|{'CANCELLED' if job % 3 == 1 else 'PENDING'}" for job in range(1, 1501)]


def test_a_large_failure_is_reported_once_and_pruned_whole(berth):
    doomed = berth.submit("--hold", "--", "false")
    berth.submit("--after", doomed, "--array", "1-2500", "--", "true")
    berth("release", doomed)
    berth("wait", code=1)
    berth("wait")
    until(lambda: berth("history", "prune", "--before", "0s") and berth.json("history") == [])
    berth("stop")
    with closing(sqlite3.connect(berth.home / "queue.db")) as database:
        assert database.execute("SELECT count(*) FROM tasks").fetchone() == (0,)


def test_the_nodes_of_a_job_are_joined_in_a_listing_of_everything(berth, either_store):
    nodes = [record(1, [card(host, 0)], host=card(host, 0)["host"]) for host in (0, 1)]
    load(berth, [*nodes, record(2, [card(0, 0)])])
    everything = json.loads(berth("history", "--all", "--json").stdout)
    assert [(row["job"], len(row["gpus"])) for row in everything] == [("1", 2), ("2", 1)]
    assert everything == berth.json("history")
