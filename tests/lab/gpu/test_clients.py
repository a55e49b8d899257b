"""Unmodified submitit, dask-jobqueue, Parsl and Lightning, on berth's Slurm commands and with no network."""

import subprocess

import pytest

from harness import ROOT


def run_check(root, client, settings="", **variables):
    root.configure(f'cpus = 4\nkill_wait = "3s"\n{settings}')
    root("setup", "slurm-commands", "--out", "bin")
    command = [ROOT / "build/tools/clients/bin/python", ROOT / f"tests/clients/{client}_check.py", root.folder]
    env = {**root.env, "PATH": f"{root.folder}/bin:{root.env['PATH']}", "PARTITION": "any", "USER": "root"}
    env.update(variables, PYTHONDONTWRITEBYTECODE="1")
    if client in ("submitit_requeue", "submitit_preempted", "lightning"):
        # The job gets SIGCONT while its scontrol exits. That cancels the stop that the leak checker waits for.
        env["ASAN_OPTIONS"] += ":detect_leaks=0"
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert result.stdout.startswith("PASS"), [result, *(path.read_text() for path in root.folder.glob("*/check.log"))]


@pytest.mark.cgroup2
@pytest.mark.parametrize("client", ["submitit", "submitit_requeue", "submitit_folder", "dask", "parsl", "lightning"])
def test_a_client_passes_its_check(machine, client):
    run_check(machine.root, client)


@pytest.mark.cgroup2
@pytest.mark.parametrize("client", ["submitit_preempted", "lightning"])
def test_a_client_that_is_preempted_resumes_from_its_own_checkpoint(machine, client):
    run_check(machine.root, client, "[limits]\npreemptible = true", HOW="preempted")
