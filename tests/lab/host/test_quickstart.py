"""scripts/quickstart, with cards and without."""

import os
import subprocess

import pytest

from harness import ROOT

# The lab has its own process numbers, so whatever is left belongs to the script.
SCRIPT = "scripts/quickstart && sleep 1 && ! pgrep -a berth && ! ls -d /sys/fs/cgroup/berth-* 2>/dev/null"


@pytest.mark.parametrize(("cards", "isolation"), [(0, "none"), (1, "cgroup2")])
def test_it_runs_jobs_and_leaves_nothing(cards, isolation):
    command = [ROOT / "tests/labs/gpu-lab", "sh", "-c", SCRIPT]
    output = subprocess.check_output(command, cwd=ROOT, env={**os.environ, "LAB_GPUS": str(cards)}, text=True)
    assert ("SIMULATED" in output) == (cards == 0)
    assert "all done" in output.splitlines()
    assert f"isolation  {isolation}" in output
