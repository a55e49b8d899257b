"""Nodes whose cards Slurm detects by itself. The host's own Slurm can do neither way, so these run on a newer one."""

from contextlib import contextmanager

import pytest
from cluster import NEWER_SLURM, OWN_SETTINGS, cluster
from slurm_release import release_in

from harness import double, opened, remembered, until

# Each node's line of gres.conf, and its cards' minors in Slurm's order. The lab's PCI order is the reverse of minors.
NODES = {
    "nvml": ("AutoDetect=nvml", [3, 2, 1, 0]),
    "nvidia": ("AutoDetect=nvidia", [0, 1, 2, 3]),
    "dynamic": ("AutoDetect=nvml", [3, 2, 1, 0]),
}
SETTINGS = f"""{OWN_SETTINGS}SelectType=select/cons_tres
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
MaxNodeCount=8
NodeName=nvml Port=17001 CPUs=4 Sockets=1 CoresPerSocket=4 Gres=gpu:a100:4
NodeName=nvidia Port=17002 CPUs=4 Sockets=1 CoresPerSocket=4 Gres=gpu:a100:4
"""
SLURMD_ARGUMENTS = {"dynamic.args": "-Z\n--conf=CPUs=4 Sockets=1 CoresPerSocket=4 Gres=gpu:a100:4\n"}
if release_in(NEWER_SLURM) >= "26.05":
    # The first node tells jobs their cards by UUID. The second declares nothing, and detects its cards unasked.
    NODES["uuids"] = ("AutoDetect=nvidia Name=gpu Type=a100 File=/dev/nvidia[0-3] Flags=env_uuid", [0, 1, 2, 3])
    NODES["undeclared"] = (None, [3, 2, 1, 0])
    # That one has this machine's own CPUs, which may be fewer than its cards.
    SETTINGS = SETTINGS.replace("Default=YES", "Default=YES OverSubscribe=FORCE:4")
    SETTINGS += "NodeName=uuids Port=17003 CPUs=4 Sockets=1 CoresPerSocket=4 Gres=gpu:a100:4\n"
    SLURMD_ARGUMENTS["undeclared.args"] = "-Z\n--conf=Port=17004\n"


@contextmanager
def detecting(constrain):
    with cluster() as lab:
        files = {
            "slurm.conf": f"{SETTINGS}Include {lab.top}/berth-slurm/hooks.conf\n",
            "gres.conf": "".join(f"NodeName={name} {line}\n" for name, (line, _) in NODES.items() if line),
            "cgroup.conf": f"CgroupPlugin=cgroup/v1\nConstrainDevices={constrain}\n",
            **SLURMD_ARGUMENTS,
        }
        nvml = str(double("libnvidia-ml.so.1"))
        lab.up(files, LAB_NODES=" ".join(f"{name}:4" for name in NODES), LAB_ROOT=str(NEWER_SLURM), LAB_NVML=nvml)
        until(lambda: lab.run("sinfo", "-hNo", "%t").stdout == "idle\n" * len(NODES), "the dynamic node")
        yield lab


def fill(lab, node):
    """A job for each card, each with its record once it has started, in Slurm's order."""
    script = "open-gpus; echo $SLURM_JOB_GPUS end; sleep 600"
    jobs = [lab.batch("-w", node, "--gres=gpu:1", script=script) for _ in range(4)]
    until(lambda: all("end" in lab.output(job) for job in jobs), "every job to start")
    jobs.sort(key=lambda job: lab.output(job).split()[-2])
    return [(lab.started(job), opened(lab.output(job))) for job in jobs]


@pytest.fixture(scope="module")
def confined():
    with detecting("yes") as lab:
        yield lab


@pytest.fixture(scope="module")
def unconfined():
    with detecting("no") as lab:
        yield lab


@pytest.mark.parametrize("node", NODES)
def test_the_record_has_the_card_that_the_job_could_open(confined, node):
    jobs = fill(confined, node)
    for record, openable in jobs:
        # A note would say that the cgroup had to correct the Prolog.
        assert (remembered(record), record["isolation"], record["note"]) == (openable, "cgroup", None)
    assert [record["gpus"][0]["minor"] for record, _ in jobs] == NODES[node][1]


@pytest.mark.parametrize("node", NODES)
def test_without_confinement_the_record_has_slurms_card_and_names_cudas(unconfined, node):
    for index, (record, openable) in enumerate(fill(unconfined, node)):
        (gpu,) = record["gpus"]
        assert (gpu["minor"], gpu["slurm_index"], record["isolation"]) == (NODES[node][1][index], index, "none")
        assert remembered(record) < openable
        assert ("disagrees" in (record["note"] or "")) == (node == "nvidia")
