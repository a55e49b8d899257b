"""These tests start labs of their own, as root."""

import copy
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cell import cell
from cluster import OWN_SETTINGS, cluster
from hosts import furnish

from harness import ROOT


@contextmanager
def bare_lab(name):
    """Yields a folder that every host sees, which has berth in it, and a way to run commands."""
    script = ROOT / "tests/labs" / name
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        top = Path(folder)
        furnish(top)

        def run(*command, check=True):
            arguments = [script, "exec", top / "lab", *command]
            return subprocess.run(arguments, cwd=top, capture_output=True, text=True, check=check, timeout=120)

        try:
            subprocess.run([script, "up", top / "lab"], check=True)
            yield top, run
        finally:
            subprocess.run([script, "down", top / "lab"], check=False)


@pytest.fixture(scope="session")
def slurm():
    with bare_lab("slurm-lab") as started:
        yield started


@pytest.fixture(scope="session")
def sge():
    with bare_lab("sge-lab") as started:
        yield started


@pytest.fixture(scope="module")
def engines():
    """Each has hosts with four cards, and confines jobs. The local queue is root's, on a node of the cell."""
    with ExitStack() as labs:
        sge = labs.enter_context(cell())
        sge.set_up()
        sge.admin(f"{sge.hooks}/apply")

        local = copy.copy(sge)
        local.host = "node2"
        local.variables = {**sge.variables, "BERTH_HOME": "/run/queue", "BERTH_ENGINE": "local"}
        local.admin("mkdir /run/queue; cd /run/queue; install -m 666 /dev/null kmsg")
        local.admin("printf 'cpus = 8\\nkernel_log = \"/run/queue/kmsg\"' >/run/queue/berth.toml; berth status")

        slurm = labs.enter_context(cluster())
        nodes = "NodeName=n1 Port=17001 CPUs=8 RealMemory=2000 Gres=gpu:a100:4\n"
        confined = (
            "GresTypes=gpu\nSelectType=select/cons_tres\nProctrackType=proctrack/cgroup\nTaskPlugin=task/cgroup\n"
        )
        hooks = (slurm.top / "berth-slurm/hooks.conf").read_text().replace("#Health", "Health").replace("=60", "=2")
        files = {
            "slurm.conf": f"{OWN_SETTINGS}{confined}{nodes}{hooks}",
            "gres.conf": "Name=gpu Type=a100 File=/dev/nvidia[0-3]\n",
            "cgroup.conf": "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n",
        }
        slurm.up(files, LAB_NODES="n1:4")
        yield {"local": local, "slurm": slurm, "sge": sge}


@pytest.fixture(params=["local", "slurm", "sge"])
def lab(request, engines):
    chosen = engines[request.param]
    chosen.name = request.param
    yield chosen
    chosen.berth("cancel", "--all")
    chosen.berth("wait", code=None)
