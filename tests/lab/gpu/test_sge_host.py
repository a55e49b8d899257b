"""The sensor with a test library for NVML, and the wrapper on what an engine with RSMAP would write."""

import subprocess
from pathlib import Path

import pytest

from harness import FakeNvml, opened, until


@pytest.fixture
def host(machine):
    machine.hooks = machine.top / "hooks"
    machine.root("setup", "sge", "--out", machine.hooks, "--host", "box:4")
    machine.cards = machine.root.json("gpus")
    return machine


def card_lines(host, *behaviours):
    return [
        f"card {behaviour} {card['uuid']} {card['minor']} 0000{card['pci']} 40960 NVIDIA A100"
        for card, behaviour in zip(host.cards, behaviours, strict=False)
    ]


def test_the_sensor_counts_cards_and_not_processes_and_outlasts_a_hang(host):
    nvml = FakeNvml(host.top / "nvml")
    host.root.configure('probe_timeout = "2s"')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**host.root.env, "LD_LIBRARY_PATH": str(nvml.folder)}
    uuids = [card["uuid"] for card in host.cards]
    busy = [f"process {uuids[0]} {pid} 9000 computes" for pid in (1, 2, 3)]
    nvml.say(*card_lines(host, "ok", "terse", "ok", "lost"), *busy, f"process {uuids[2]} 4 300 draws")
    with subprocess.Popen([host.hooks / "sensor"], env=env, **pipes) as sensor:

        def poll():
            sensor.stdin.write("\n")
            sensor.stdin.flush()
            assert sensor.stdout.readline() == "begin\n"
            return dict(line.strip().split(":", 2)[1:] for line in iter(sensor.stdout.readline, "end\n"))

        until(lambda: poll()["gpu"] == "2")
        nvml.say(*card_lines(host, "ok", "ok", "ok", "hang"))
        assert poll()["gpu"] == "2"
        until(lambda: poll()["gpu"] == "3")
        sensor.stdin.write("quit\n")
        sensor.stdin.flush()
        assert sensor.wait(60) == 0


def shepherd(host, environment, code=0):
    """Runs the wrapper with open-gpus for a shepherd, and returns the minors that were opened."""
    folder = host.top / "active_jobs/7.1"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config").write_text("job_owner=alice\nhost=box\njob_name=j\nja_task_id=0\nhost_slots=1\n")
    (folder / "environment").write_text(environment)
    (host.hooks / "applied").write_text("berth-applied 1\nrsmap yes\nbefore box runs /run/bin/open-gpus\n")
    result = subprocess.run([host.hooks / "shepherd"], cwd=folder, env=host.root.env, capture_output=True, check=False)
    assert result.returncode == code, result
    return sorted(card.minor for card in opened(result.stdout.decode()))


def test_ids_that_the_engine_grants_are_used_up_to_the_count(host):
    minors = [card["minor"] for card in host.cards]
    ids = f"gpu1 {host.cards[3]['uuid']} 0"
    assert shepherd(host, f"BERTH_GRANT_HOST_2000_gpu=1\nSGE_HGR_gpu={ids}\n") == sorted([minors[1], minors[3]])
    assert shepherd(host, f"BERTH_GRANT_HOST_0_gpu=1\nSGE_HGR_gpu={ids}\n") == []
    assert shepherd(host, "BERTH_GRANT_HOST_1000_gpu=1\nSGE_HGR_gpu=9\n", code=25) == []


def test_a_job_on_nvidias_cards_loses_an_inherited_list_of_amds(host):
    shepherd(host, "BERTH_GRANT_HOST_1000_gpu=1\nSGE_HGR_gpu=0\nROCR_VISIBLE_DEVICES=0\nHIP_VISIBLE_DEVICES=0\n")
    lines = (host.top / "active_jobs/7.1/environment").read_text().splitlines()
    assert sorted(line for line in lines if "VISIBLE" in line) == ["CUDA_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES="]


@pytest.mark.parametrize("name", ["index", "uuid"])
def test_a_step_of_an_unconfined_job_names_its_card_as_the_wrapper_did(host, name):
    card = host.cards[2]
    job = {"JOB_ID": "7", "SGE_JOB_SPOOL_DIR": str(host.top), "TMPDIR": str(host.alice.folder)}
    given = {"BERTH_GPU_UUIDS": card["uuid"], "CUDA_VISIBLE_DEVICES": str(card[name])}
    shown = host.alice.sh("echo $CUDA_VISIBLE_DEVICES", "--engine", "sge", "--gpus", 1, env=job | given)
    assert shown.strip() == str(card[name])


def test_a_host_that_cannot_confine_starts_no_job(host):
    with host.mounted("-t", "tmpfs", "-o", "ro", "none", "/sys/fs/cgroup"):
        assert shepherd(host, "BERTH_GRANT_JOB_1000=1\n", code=8) == []
    assert "cannot be confined" in Path(host.top / "active_jobs/7.1/error").read_text()
