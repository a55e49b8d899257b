"""`berth doctor` and `berth check` on a host with real device nodes and cgroups."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from cases import configurations, faults
from harness import FakeNvml

LOCAL = {"BERTH_ENGINE": "local"}


def doctor(user, **env):
    return json.loads(user("doctor", "--json", code=None, env={**LOCAL, **env}).stdout)


@contextmanager
def extra_node(path):
    Path(path).symlink_to("/dev/null")
    try:
        yield
    finally:
        os.unlink(path)


def test_a_sound_host_has_no_fault_and_is_left_as_it_was(machine):
    before = machine.cgroups()
    with extra_node("/dev/nvidia-uvm"):
        assert not faults(doctor(machine.root))
        assert "no-confinement" in [finding["rule"] for finding in doctor(machine.alice, BERTH_HOME=None)]
    assert machine.cgroups() == before
    assert faults(doctor(machine.root)) == [("warning", "device-node")]


def test_a_closed_node_and_a_host_without_cgroups_are_named(machine):
    os.chmod("/dev/nvidia2", 0o600)
    try:
        assert "/dev/nvidia2" in [each["file"] for each in doctor(machine.alice) if each["severity"] == "error"]
    finally:
        os.chmod("/dev/nvidia2", 0o666)
    with machine.mounted("-t", "tmpfs", "-o", "ro", "none", "/sys/fs/cgroup"):
        assert ("warning", "no-confinement") in faults(doctor(machine.root))


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("init 18", ("error", "driver-mismatch")),
        ("card sleepy GPU-1 0 00000000:C1:00.0 40960 A100", ("warning", "persistence-off")),
        ("card terse GPU-1 0 00000000:C1:00.0 40960 A100", ("warning", "no-process-list")),
        ("card fading GPU-1 0 00000000:C1:00.0 40960 A100", ("error", "card-not-answering")),
    ],
)
def test_what_nvml_reports_is_named(machine, script, fault):
    library = FakeNvml(machine.root.folder / "nvml")
    library.say(script)
    assert fault in faults(doctor(machine.root, LD_LIBRARY_PATH=str(library.folder)))


def test_in_a_confined_job_it_compares_granted_openable_and_visible(service):
    result = service.alice("run", "--gpus", 2, "--", "berth", "doctor")
    assert "2 granted, 2 can be opened, 2 visible: no faults" in result.stderr
    text = service.alice.sh("CUDA_VISIBLE_DEVICES=1,2 berth doctor", "--gpus", 2, code=1)
    assert "2 granted, 1 visible, card 0 hidden" in text


def slurm_conf(machine, case):
    case.files = {name: text.replace("n1", "box") for name, text in case.files.items()}
    return {"SLURM_CONF": str(case.write(machine.top / "slurm") / "slurm.conf"), "BERTH_ENGINE": None}


@pytest.mark.parametrize("case", [each for each in configurations() if each.needs_host], ids=lambda case: case.name)
def test_what_slurm_would_miss_on_this_host_is_found(machine, case):
    assert case.expected in faults(machine.root.json("check", code=1, env=slurm_conf(machine, case)))


@pytest.mark.parametrize(
    ("gres", "said"),
    [
        ("Type=a100 File=/dev/nvidia[0-3]", None),
        ("Type=a100 File=/dev/nvidia[1-4]", "the driver has no card for /dev/nvidia4"),
        ("Type=a100 File=/dev/nvidia[0-1]", "Slurm does not have /dev/nvidia2, /dev/nvidia3"),
        ("Type=v100 File=/dev/nvidia[0-3]", "is called v100, and is NVIDIA A100"),
    ],
)
def test_gres_conf_is_compared_with_the_cards(machine, gres, said):
    case = configurations()[0]
    case.files["gres.conf"] = f"Name=gpu {gres}\n"
    findings = doctor(machine.root, **slurm_conf(machine, case))
    messages = " ".join(each["message"] for each in findings if each["rule"] == "gres-conf-against-cards")
    assert said in messages if said else not messages
