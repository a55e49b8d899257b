"""Slurm's hooks on a node where things go wrong. They are run as slurmd runs them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import FakeNvml, uuids

NVIDIA = Path("/proc/driver/nvidia")


@pytest.fixture
def node(machine):
    """Runs a generated hook, on the generated configuration."""
    folder = machine.top / "slurm"
    machine.root("setup", "slurm", "--out", folder)
    (folder / "slurm.conf").write_text("ClusterName=lab\nInclude nodes.conf\nInclude hooks.conf\n")

    def run(hook, **variables):
        slurms = {"SLURM_CONF": str(folder / "slurm.conf"), "SLURM_JOB_ID": "7", "SLURMD_NODENAME": "box"}
        environment = {**machine.root.env, **slurms, "SLURM_JOB_GPUS": "1", **variables}
        subprocess.run([folder / hook], env=environment, check=True, timeout=10)

    run.folder = folder
    return run


def minors(record):
    return [gpu["minor"] for gpu in record["gpus"]]


def test_what_setup_writes_passes_check(machine, node):
    machine.root("check", node.folder)
    units = [node.folder / "berth-sync.service", node.folder / "berth-sync.timer"]
    assert subprocess.check_output(["systemd-analyze", "verify", *units], stderr=subprocess.STDOUT) == b""
    record = "NodeName=box Name=gpu Type=a100 File=/dev/nvidia[0-3] Flags=nvidia_gpu_env\n"
    assert record in (node.folder / "gres.conf").read_text()


def test_a_sites_own_prolog_is_not_replaced(machine):
    # Slurm 22.05 has only one Prolog.
    machine.root.write("slurm.conf", "ClusterName=lab\nProlog=/etc/slurm/ours\nPrologFlags=Serial\n")
    result = machine.root("setup", "slurm", "--out", "out", env={"SLURM_CONF": "slurm.conf"})
    assert "slurm.conf has Prolog=/etc/slurm/ours" in result.stderr
    lines = (machine.root.folder / "out/hooks.conf").read_text().splitlines()
    assert [line.split("=")[0] for line in lines if line[0] != "#"] == ["Epilog", "TaskProlog", "PrologFlags"]
    assert "PrologFlags=Serial,Alloc" in lines


@pytest.mark.parametrize(
    ("gres", "count", "expected"),
    [
        ("AutoDetect=nvml", 4, [2]),
        ("AutoDetect=nvml\nName=gpu Type=a100 File=/dev/nvidia[0-1]", 2, [0]),
        ("AutoDetect=nvml", 2, [None]),
        ("AutoDetect=nvidia", 4, [1]),
        ("AutoDetect=full", 4, [None]),
        ("Name=gpu Type=a100 File=/dev/nvidia0", 4, [None]),
        ("Include gres.conf", 4, [None]),
        (
            "Name=gpu Type=a100 MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap[12,13]\n"
            "Name=gpu Type=a100 MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap[21,22]",
            2,
            [3],
        ),
    ],
)
def test_an_index_is_resolved_only_where_that_is_certain(machine, node, gres, count, expected):
    (node.folder / "gres.conf").write_text(gres)
    (node.folder / "nodes.conf").write_text(f"GresTypes=gpu\nNodeName=box Gres=gpu:a100:{count}\n")
    node("prolog")
    record = machine.root.record(7)
    assert (minors(record), record["gpus"][0]["slurm_index"]) == (expected, 1)
    assert ("unknown" in (record["note"] or "")) == (expected == [None])


@pytest.mark.parametrize("gres", ["AutoDetect=full", "AutoDetect=nvml", "AutoDetect=nvidia"])
def test_slurms_own_uuid_prevails(machine, node, gres):
    (node.folder / "gres.conf").write_text(gres)
    (uuid,) = [card["uuid"] for card in machine.root.json("gpus") if card["minor"] == 1]
    node("prolog", CUDA_VISIBLE_DEVICES=uuid)
    record = machine.root.record(7)
    assert (minors(record), uuids(record), record["isolation"]) == ([1], [uuid], None)
    assert ("Slurm's own UUID" in record["note"]) == (gres == "AutoDetect=nvml")


def test_detected_mig_instances_are_recorded_as_their_parents(machine, node):
    (node.folder / "gres.conf").write_text("AutoDetect=nvml")
    (node.folder / "nodes.conf").write_text("GresTypes=gpu\nNodeName=box Gres=gpu:a100:3,gpu:3g.20gb:2\n")
    try:
        for instance in 1, 2:
            (NVIDIA / f"capabilities/gpu3/mig/gi{instance}/ci0").mkdir(parents=True)
        node("prolog", SLURM_JOB_GPUS="1,2")
    finally:
        shutil.rmtree(NVIDIA / "capabilities")
    assert minors(machine.root.record(7)) == [3, 2]


@pytest.mark.parametrize(("exit_code", "state"), [("0:0", "UNKNOWN"), ("3:0", "FAILED"), ("0:15", "UNKNOWN")])
def test_an_epilog_alone_never_claims_success(machine, node, exit_code, state):
    assert not machine.home.exists(), "the hook makes its folder"
    node("epilog", SLURM_JOB_EXIT_CODE2=exit_code)
    record = machine.root.record(7)
    assert (record["state"], record["start"], minors(record)) == (state, None, [1])


def test_every_user_can_read_a_nodes_history(machine, node):
    node("prolog")
    assert minors(machine.alice.record(7)) == [1]
    node("epilog")
    machine.root("history", "sync")
    assert minors(machine.alice.record(7)) == [1]
    assert "only the owner" in machine.alice("history", "sync", code=1).stderr


def test_a_full_disk_is_logged_and_fails_no_hook(machine, node):
    (machine.home / "spool").mkdir(parents=True)
    with machine.mounted("-t", "tmpfs", "-o", "size=4k", "full", machine.home / "spool"):
        (machine.home / "spool/filler").write_bytes(b"x" * 4096)
        node("prolog")
        node("epilog")
    assert (machine.home / "hook.log").read_text().count("No space left") == 2


def test_a_hung_probe_costs_only_the_uuid(machine, node):
    library = FakeNvml(machine.top / "nvml")
    library.say("init hang")
    information = NVIDIA / "gpus/0000:b1:00.0/information"
    text = information.read_text()
    try:
        information.write_text(text.replace("GPU-", "GPU-?"))
        node("prolog", LD_LIBRARY_PATH=str(library.folder))
    finally:
        information.write_text(text)
    record = machine.root.record(7)
    assert (minors(record), uuids(record)) == ([1], [None])


def test_a_hook_that_hangs_or_lacks_its_program_still_ends_well(machine, node):
    machine.home.mkdir(exist_ok=True)
    (node.folder / "gres.conf").unlink()
    subprocess.run(["mkfifo", node.folder / "gres.conf"], check=True)
    node("prolog")
    assert "did not finish in time" in (machine.home / "hook.log").read_text()
    with machine.mounted("-t", "tmpfs", "none", "/run/bin"):
        node("epilog")


def test_sync_meters_a_nodes_jobs_and_metrics_needs_no_controller(machine, node):
    nvml = FakeNvml(machine.top / "nvml")
    cards = machine.root.json("gpus")
    (own,) = [card["uuid"] for card in cards if card["minor"] == 1]
    lines = [f"card ok {card['uuid']} {card['minor']} {card['pci']} 40960 A100" for card in cards]
    nvml.say(*lines, f"load {own} 70", f"power {own} 300")
    env = {"LD_LIBRARY_PATH": str(nvml.folder), "BERTH_ENGINE": "slurm", "PATH": "/nowhere"}
    node("prolog", SLURM_JOB_USER="alice")
    for _ in range(2):
        machine.root("history", "sync", env=env)
    (line,) = [
        line for line in machine.bob("metrics", env=env).stdout.splitlines() if line.startswith("berth_gpu_job{")
    ]
    assert all(part in line for part in (own, 'job_id="7"', 'user="alice"'))
    node("epilog")
    record = machine.root.record(7)
    assert (record["gpu_utilisation"], record["gpu_energy_joules"] is None) == (70, False)


def test_a_sites_own_prolog_can_run_the_hook(machine, node):
    (node.folder / "ours").write_text(f"#!/bin/sh\nset -e\ntrue\n{node.folder}/prolog\n")
    (node.folder / "ours").chmod(0o755)
    node("ours")
    assert minors(machine.root.record(7)) == [1]
