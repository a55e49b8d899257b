"""Unmodified submitit, dask-jobqueue, Parsl and Lightning, on berth's Slurm commands and with no network."""

import subprocess

import pytest

from harness import ROOT


@pytest.mark.cgroup2
@pytest.mark.parametrize("client", ["submitit", "submitit_requeue", "submitit_folder", "dask", "parsl", "lightning"])
def test_a_client_passes_its_check(machine, client):
    root = machine.root
    root.configure('cpus = 4\nkill_wait = "3s"')
    root("setup", "slurm-commands", "--out", "bin")
    command = [ROOT / "build/tools/clients/bin/python", ROOT / f"tests/clients/{client}_check.py", root.folder]
    env = {**root.env, "PATH": f"{root.folder}/bin:{root.env['PATH']}", "PARTITION": "any", "USER": "root"}
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    if client in ("submitit_requeue", "lightning"):
        # The job gets SIGCONT while its scontrol exits. That cancels the stop that the leak checker waits for.
        env["ASAN_OPTIONS"] += ":detect_leaks=0"
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert result.stdout.startswith("PASS"), [result, *(path.read_text() for path in root.folder.glob("*/check.log"))]
