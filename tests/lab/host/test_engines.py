"""Where berth borrows from Slurm, or runs beside an engine, it is compared with the real one."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from harness import User, cards_in, opened, until


@pytest.fixture
def berth():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        user = User(folder, Path(folder) / "home", folder, BERTH_SIMULATE="4")
        user.configure('cpus = 8\nmemory = "8000M"')
        yield user
        user.clear_up()


def usable(listing):
    return cards_in(gpu for gpu in json.loads(listing) if gpu["state"] == "free")


def seconds(limit):
    if limit == "UNLIMITED":
        return None
    fields = [int(field) for field in re.split("[-:]", limit)]
    return sum(field * unit for field, unit in zip(reversed(fields), (1, 60, 3600, 86400), strict=False))


@pytest.mark.parametrize(
    "directives",
    [
        "#SBATCH -t 90 -G 2",
        "#SBATCH --time=2:00 --gres=gpu",
        "#SBATCH --time 1:30:00 --gres gpu:3 # --gres=gpu:1",
        "#SBATCH -t2-3\n#SBATCH -J first\n#SBATCH --job-n=second",
        "#SBATCH -t 1-0:30 -J 'two words'",
        '#SBATCH -t 0 --job-name="a # b"',
        "#SBATCH --job-name=a#b",
        "#SBATCH --job-name=a\\#b",
        "#SBATCH\t--gpus-per-node=4\t-N1",
        "#SBATCH -n 3 --gpus-per-task=1 -N 1",
        "#SBATCH --array=1,4-10:3%2",
        "\n# a comment\n  \n#SBATCH -G1\n##SBATCH -G2\n# SBATCH -G3",
        "#SBATCH -G1\ntrue\n#SBATCH -G2",
        "#SBATCH --bogus",
        "#SBATCH --time=soon",
        "#SBATCH --mem=lots",
        "#SBATCH --array=5-1",
        "#SBATCH -G1 stray",
        "#SBATCH -J 'unclosed",
    ],
)
def test_directives_are_read_as_sbatch_reads_them(slurm, berth, directives):
    top, run = slurm
    (top / "job.sh").write_text(f"#!/bin/sh\n{directives}\ntrue\n")
    theirs = run("--", "sbatch", "--hold", "--parsable", "job.sh", check=False)
    ours = berth("submit", "--hold", top / "job.sh", code=None)
    assert (ours.returncode == 0) == (theirs.returncode == 0), (ours, theirs)
    if theirs.returncode != 0:
        return
    columns = "ArrayTaskID:|,Name:|,TimeLimit:|,tres-alloc:|,tres-per-job:|,tres-per-node:|,tres-per-task:|,NumTasks:"
    expected = []
    for row in run("--", "squeue", "-hr", "-j", theirs.stdout.strip(), "-O", columns).stdout.splitlines():
        task, name, limit, _, per_job, per_node, per_task, tasks = row.split("|")
        # Slurm 22.05 has "gres:gpu:2", and later releases "gres/gpu:2" or "gres/gpu=2".
        counts = [
            0 if text == "N/A" else int(re.split("[:=/]", text)[-1].replace("gpu", "1"))
            for text in (per_job, per_node, per_task)
        ]
        expected.append((task.replace("N/A", ""), name, seconds(limit), counts[0] + counts[1] + counts[2] * int(tasks)))
    rows = berth.json("queue")
    assert [(r["job"].partition("_")[2], r["name"], r["time_limit_seconds"], r["gpu_count"]) for r in rows] == expected


def test_inside_a_slurm_job_only_its_cards_are_usable(slurm):
    top, run = slurm
    script = f"{top}/open-gpus; echo; BERTH_HOME={top}/home {top}/berth gpus --engine local --json"
    cards, listing = run("--", "srun", "-w", "n1", "--gres=gpu:2", "sh", "-c", script).stdout.split("\n\n")
    assert len(usable(listing)) == 2
    assert usable(listing) == opened(cards)


def test_inside_a_grid_engine_job_the_hosts_cards_are_found(sge):
    top, run = sge
    (top / "job.sh").write_text(f"#!/bin/sh\n{top}/open-gpus; echo; {top}/berth gpus --engine local --json\n")
    run("--user", "alice", "--", "qsub", "-cwd", "-o", "out", top / "job.sh")
    output = top / "lab/home/alice/out"
    until(lambda: output.exists() and output.read_text().endswith("]\n"))
    cards, listing = output.read_text().split("\n\n")
    assert len(usable(listing)) == 4
    assert usable(listing) == opened(cards)


def test_without_hooks_a_command_on_slurm_still_knows_its_task(slurm):
    top, run = slurm
    ours = ["--", "env", f"BERTH_HOME={top}/home", f"HOME={top}", top / "berth"]
    job = run(*ours, "submit", "--array", "3", "--", "printenv", "BERTH_JOB_ID", "BERTH_ARRAY_TASK_ID").stdout.strip()
    assert run(*ours, "logs", "-f", f"{job}_3").stdout == f"{job}_3\n3\n"
