"""Parts of cards: what they count for, what the job is told, and what happens to one that takes more."""

import csv

import pytest

from harness import until

CARD = "card ok GPU-fa4e0000 0 0000FA4E:C0:00.0 40960 NVIDIA A100"


def told(berth, *request, **options):
    lines = berth.sh("env", *request, **options).splitlines()
    prefixes = ("PYTORCH_", "XLA_", "TF_", "BERTH_GPU_SHARE")
    return dict(line.split("=", 1) for line in lines if line.startswith(prefixes))


def test_a_share_counts_as_its_part_of_the_limit_and_in_the_record(berth):
    berth.configure("[limits]\nmax_gpus = 1")
    jobs = [berth.submit("--gpu-share", size, "--", "sleep", 600) for size in ("25%", "10G", "50%", "1G")]
    assert list(berth.queue().values()) == ["RUNNING"] * 3 + ["AssocGrpGRES"]
    assert [row["gpu_share"] for row in berth.json("queue")[:3]] == [0.25, 0.25, 0.5]
    berth("cancel", jobs[0])
    assert berth.ended(jobs[0])["gpu_share"] == 0.25
    (row,) = csv.DictReader(berth("history", jobs[0], "--csv").stdout.splitlines())
    assert row["gpu_share"] == "0.25"
    until(lambda: berth.queue()[jobs[3]] == "RUNNING")


@pytest.mark.parametrize("size", ["0%", "101%", "-5%", "%", "half%"])
def test_a_bad_percentage_is_refused(berth, size):
    assert "--gpu-share" in berth("submit", f"--gpu-share={size}", "--", "true", code=2).stderr


def test_the_frameworks_are_told_the_size_unless_the_user_has_told_them(berth):
    assert told(berth, "--gpu-share", "25%") == {
        "PYTORCH_ALLOC_CONF": "per_process_memory_fraction:0.2375",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.2375",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "BERTH_GPU_SHARE_MIB": "10240",
    }
    own = {"PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:64", "XLA_CLIENT_MEM_FRACTION": ".1"}
    own["TF_FORCE_GPU_ALLOW_GROWTH"] = "false"
    assert told(berth, "--gpu-share", "10G", env=own) == {**own, "BERTH_GPU_SHARE_MIB": "10240"}
    assert told(berth, "--gpus", 1) == {}


def test_a_job_that_is_submitted_from_a_share_does_not_inherit_its_size(berth):
    inner = berth.sh("berth submit --gpus 1 -- env", "--gpu-share", "1G").strip()
    berth("wait", inner)
    assert "FRACTION" not in berth("logs", inner).stdout.upper()


def test_a_setting_stops_a_job_that_stays_over_its_size(berth, nvml):
    berth.configure('isolation = "none"\nenforce_shares = true')
    nvml.say(CARD)
    greedy, modest = (
        berth.submit("--gpu-share", "2G", "--", "sh", "-c", f"echo $$ >{name}; sleep 600") for name in "ab"
    )
    uses = {berth.read("a"): 3072, berth.read("b"): 2048}
    nvml.say(CARD, *(f"process GPU-fa4e0000 {pid} {size} computes" for pid, size in uses.items()))
    record = berth.ended(greedy)
    assert (record["state"], record["reason"]) == (
        "OUT_OF_MEMORY",
        "it stayed above its --gpu-share of 2G on GPU 0 (GPU-fa4e0000), with 3G",
    )
    assert "raise --gpu-share" in berth("why", greedy).stdout
    assert berth.queue() == {modest: "RUNNING"}
