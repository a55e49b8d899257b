"""Slurm's GPU index is a place in a list. Each way of listing cards is one node here."""

import json

import pytest
from cluster import cluster

from harness import opened, remembered, until

pytestmark = pytest.mark.each_slurm

# The node's Gres=, its records, and requests that fill it.
NODES = {
    "skip": ("gpu:2", ["gpu File=/dev/nvidia[2-3]"], ["gpu:1"] * 2),
    "reversed": ("gpu:2", ["gpu File=/dev/nvidia3", "gpu File=/dev/nvidia1"], ["gpu:1"] * 2),
    "range": ("gpu:2", ["gpu File=/dev/nvidia[3,1]"], ["gpu:1"] * 2),
    "types": (
        "gpu:a:2,gpu:b:2",
        ["gpu Type=b File=/dev/nvidia[0,2]", "gpu Type=a File=/dev/nvidia[1,3]"],
        ["gpu:a:1", "gpu:a:1", "gpu:b:1", "gpu:b:1"],
    ),
    "typesba": (
        "gpu:b:2,gpu:a:2",
        ["gpu Type=a File=/dev/nvidia[0-1]", "gpu Type=b File=/dev/nvidia[2-3]"],
        ["gpu:a:1", "gpu:a:1", "gpu:b:1", "gpu:b:1"],
    ),
    "shard": ("gpu:2,shard:4", ["gpu File=/dev/nvidia[2-3]", "shard Count=4"], ["shard:2", "shard:1", "shard:1"]),
    "mps": ("gpu:2,mps:200", ["gpu File=/dev/nvidia[2-3]", "mps Count=200"], ["gpu:1", "mps:30", "mps:30"]),
    "revshard": (
        "gpu:2,shard:4",
        ["gpu File=/dev/nvidia3", "gpu File=/dev/nvidia1", "shard Count=4"],
        ["gpu:1", "shard:1"],
    ),
}
SETTINGS = """Include lab.conf
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu,shard,mps
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
PartitionName=all Nodes=ALL Default=YES
"""


def fill_nodes(constrain):
    """For each node, each job's record and the cards that it could open."""
    with cluster() as lab:
        lines = [f"NodeName={name} Port={17001 + i} CPUs=8 Gres={NODES[name][0]}" for i, name in enumerate(NODES)]
        records = [f"NodeName={name} Name={record}" for name in NODES for record in NODES[name][1]]
        files = {
            "slurm.conf": "\n".join([SETTINGS, *lines, f"Include {lab.top}/berth-slurm/hooks.conf\n"]),
            "gres.conf": "\n".join(records) + "\n",
            "cgroup.conf": f"CgroupPlugin=cgroup/v1\nConstrainDevices={constrain}\n",
        }
        lab.up(files, LAB_NODES=" ".join(f"{name}:4" for name in NODES))
        script = "open-gpus >$SLURM_JOB_ID.new; mv $SLURM_JOB_ID.new $SLURM_JOB_ID.open; sleep 600"
        submit = ["sbatch", "--parsable", "--wrap", script]
        jobs = {
            name: [lab.run(*submit, "-w", name, f"--gres={gres}").stdout.strip() for gres in NODES[name][2]]
            for name in NODES
        }
        until(lambda: len(list(lab.top.glob("*.open"))) == sum(map(len, jobs.values())), "every job to start")
        history = {
            record["job"]: record for record in map(json.loads, lab.berth("history", "export").stdout.splitlines())
        }
        return {
            name: [(history[job], opened((lab.top / f"{job}.open").read_text())) for job in jobs[name]]
            for name in NODES
        }


@pytest.fixture(scope="module")
def confined():
    return fill_nodes("yes")


@pytest.fixture(scope="module")
def unconfined():
    return fill_nodes("no")


@pytest.mark.parametrize("node", NODES)
def test_history_names_the_card_that_the_job_could_open(confined, node):
    # Slurm hides only the cards that gres.conf lists.
    unlisted = set.intersection(*(openable for _, openable in confined[node]))
    for record, openable in confined[node]:
        assert remembered(record) == openable - unlisted
        assert (len(record["gpus"]), record["isolation"]) == (1, "none" if unlisted else "cgroup")
        assert (record["note"] is None) == (not unlisted)
        assert not unlisted or record["note"].startswith("it could also open")
        assert all(card.uuid in record["note"] for card in unlisted)


@pytest.mark.parametrize("node", NODES)
def test_without_confinement_the_allocation_is_recorded_and_a_disagreement_named(confined, unconfined, node):
    by_index = {record["gpus"][0]["slurm_index"]: remembered(record) for record, _ in confined[node]}
    for record, openable in unconfined[node]:
        (gpu,) = record["gpus"]
        assert (len(openable), record["isolation"], remembered(record)) == (4, "none", by_index[gpu["slurm_index"]])
        assert ("disagrees" in (record["note"] or "")) == (gpu["index"] != gpu["slurm_index"])
