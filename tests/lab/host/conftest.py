"""These tests start labs of their own, as root."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hosts import furnish

from harness import ROOT


@contextmanager
def lab(name):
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
    with lab("slurm-lab") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def sge():
    with lab("sge-lab") as cell:
        yield cell
