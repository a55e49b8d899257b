"""Simulated cards, and discovery through the NVML test library."""

import json
import os

import pytest

from harness import until, uuids


def card(number, behaviour="ok"):
    return f"card {behaviour} GPU-fa4e000{number} {9 - number} 0000FA4E:C{number}:00.0 81559 NVIDIA H100 PCIe"


def states(berth):
    """Leaves out the machine's own cards, should it have any."""
    return {gpu["uuid"]: gpu["state"] for gpu in berth.json("gpus") if (gpu["uuid"] or "").startswith("GPU-fa4e")}


def test_simulated_cards_are_marked_wherever_they_are_shown(berth):
    berth.env["BERTH_SIMULATE"] = "8xA100"
    berth.submit("--gpus", 8, "--", "sleep", 600)
    assert [(gpu["index"], gpu["model"], gpu["simulated"]) for gpu in berth.json("gpus")] == [
        (index, "A100", True) for index in range(8)
    ]
    for command in ["gpus"], ["queue"], ["history"], ["history", 1], ["status"]:
        assert "simulated" in berth(*command).stdout


def test_simulated_cards_belong_to_their_home(berth):
    ours = [gpu["uuid"] for gpu in berth.json("gpus")]
    theirs = [gpu["uuid"] for gpu in berth.json("gpus", env={"BERTH_HOME": str(berth.folder / "other")})]
    assert len(set(ours + theirs)) == 8
    assert not berth.home.exists(), "looking creates no queue"
    assert berth.sh("echo $BERTH_GPU_UUIDS", "--gpus", 4).strip().split(",") == ours


def test_a_file_describes_simulated_cards(berth):
    berth.write("cards.json", json.dumps([{"model": "T4", "state": "lost"}, {"uuid": "GPU-2", "memory": "12G"}]))
    berth.env["BERTH_SIMULATE"] = "cards.json"
    assert berth.sh("cd /; berth run -- printenv BERTH_GPU_UUIDS", "--gpus", 1) == "GPU-2\n"
    listing = berth.json("gpus")
    assert [(gpu["state"], gpu["memory_mib"]) for gpu in listing] == [("lost", 16384), ("free", 12288)]
    berth("stop")
    berth.write("cards.json", json.dumps(listing))
    assert berth.json("gpus") == listing


@pytest.mark.parametrize(("value", "cause"), [("65", "at most 64"), ("four", "No such file"), ("2,x", "not a count")])
def test_a_bad_simulation_is_explained(berth, value, cause):
    assert cause in berth("status", env={"BERTH_SIMULATE": value}, code=2).stderr


def test_jobs_accepted_for_simulated_cards_never_run_on_others(berth):
    job = berth.submit("--gpus", 1, "--hold", "--", "true")
    assert "is running with '4'" in berth("queue", env={"BERTH_SIMULATE": "8"}, code=1).stderr
    berth("stop")
    berth("release", job, env={"BERTH_SIMULATE": None})
    assert berth.ended(job)["gpus"][0]["simulated"]


def test_nvml_gives_every_numbering(berth, nvml):
    nvml.say(card(0), card(1))
    gpu = next(gpu for gpu in berth.json("gpus") if gpu["uuid"] == "GPU-fa4e0001")
    assert (gpu["minor"], gpu["pci"], gpu["memory_mib"]) == (8, "fa4e:c1:00.0", 81559)
    result = berth("run", "--gpus", 2, "--gpu-mem", "80G", "--gpu-type", "h100", "--", "true")
    assert "nothing is enforced" in result.stderr
    assert uuids(berth.record(1)) == ["GPU-fa4e0000", "GPU-fa4e0001"]
    assert berth.json("status")["discovery"] == "nvml"


def test_what_nvml_does_not_support_is_unknown_and_not_zero(berth, nvml):
    nvml.say(card(2, "terse"))
    gpu = next(gpu for gpu in berth.json("gpus") if gpu["uuid"] == "GPU-fa4e0002")
    assert (gpu["minor"], gpu["model"], gpu["memory_mib"], gpu["state"]) == (None, None, None, "free")
    assert "unknown" in berth("submit", "--gpu-mem", "1G", "--", "true", code=1).stderr


@pytest.mark.parametrize("behaviour", ["lost", "fading", "denied", "blocked"])
def test_a_card_that_is_lost_while_the_daemon_runs_is_not_handed_out(berth, nvml, behaviour):
    first, second = f"3{behaviour}", f"4{behaviour}"  # Locks are host-wide, and these tests run side by side.
    good = [card(3).replace("0003", first), card(4).replace("0004", second)]
    nvml.say(*good)
    wide = berth.submit("--gpus", 2, "--hold", "--", "true")
    nvml.say(good[0].replace(" ok ", f" {behaviour} "), good[1])
    until(lambda: states(berth) == {f"GPU-fa4e{second}": "free"})
    berth("release", wide)
    assert berth.sh("echo $CUDA_VISIBLE_DEVICES", "--gpus", 1) == f"GPU-fa4e{second}\n"
    assert berth.queue() == {wide: "ReqNodeNotAvail"}
    nvml.say(*good)
    until(lambda: len(states(berth)) == 2)
    if behaviour in ("lost", "fading"):
        assert states(berth)[f"GPU-fa4e{first}"] == "drained"
        berth("resume", f"GPU-fa4e{first}")
    berth("wait", wide)


def test_a_card_that_hangs_nvml_does_not_hang_the_queue(berth, nvml):
    nvml.say(card(5), card(6, "hang"))
    assert berth.sh("echo $BERTH_GPU_UUIDS", "--gpus", 1) == "GPU-fa4e0005\n"
    assert "no answer within 2 s for its card 1" in berth("status").stdout


def test_a_card_that_was_only_slow_comes_back_by_itself(berth, nvml):
    berth.configure('isolation = "none"\nprobe_timeout = "1s"')
    nvml.say(card(8))
    job = berth.submit("--gpus", 1, "--hold", "--", "true")
    nvml.say(card(8, "hang"))
    until(lambda: states(berth) == {})
    berth("release", job)
    nvml.say(card(8))
    berth("wait", job)


def test_a_hang_on_the_way_out_loses_nothing(berth, nvml):
    nvml.say(card(7), "shutdown hang")
    assert states(berth) == {"GPU-fa4e0007": "free"}


def test_a_superchip_is_shared_by_its_gpus_memory_and_not_its_cpus(berth, nvml):
    nvml.say("card ok GPU-fa4e0480 0 0000FA4E:C0:00.0 97871 NVIDIA GH200 480GB")
    berth.submit("--gpu-share", "90G", "--", "sleep", 600)
    second = berth.submit("--gpu-share", "90G", "--", "true")
    assert berth.queue()[second] == "Resources"
    assert "with 6G left" in berth("why", second).stdout
    assert "can never run" in berth("submit", "--gpu-mem", "97G", "--", "true", code=1).stderr


def test_simulated_superchips_have_their_gpus_memory(berth):
    berth.env["BERTH_SIMULATE"] = "1xGH200 480GB,1xGH200-120GB,1xGH200 144G HBM3e,1xGB200"
    assert [gpu["memory_mib"] // 1024 for gpu in berth.json("gpus")] == [96, 96, 144, 186]


@pytest.mark.parametrize(("behaviour", "used"), [("ok", 7), ("old", 557)])
def test_reserved_memory_is_not_used_memory_where_the_driver_tells_them_apart(berth, nvml, behaviour, used):
    nvml.say(card(9, behaviour), "memory GPU-fa4e0009 550 7")
    berth("status")
    gpu = next(gpu for gpu in berth.json("gpus") if gpu["uuid"] == "GPU-fa4e0009")
    assert (gpu["memory_mib"], gpu["memory_used_mib"]) == (81559, used)


def test_a_gpu_with_unified_memory_shares_the_hosts(berth, nvml):
    berth.configure('isolation = "none"\nmemory = "1G"')
    process = f"process GPU-fa4e0010 {os.getpid()} 40 computes"
    nvml.say("card ok GPU-fa4e0010 0 0000FA4E:C0:00.0 0 NVIDIA GB10", process)
    berth("run", "--gpu-mem", "1G", "--", "true")
    gpu = next(gpu for gpu in berth.json("gpus") if gpu["uuid"] == "GPU-fa4e0010")
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    assert (gpu["memory_mib"], gpu["memory_used_mib"]) == (host_mib, 40)
    assert "adds to --mem" in berth("submit", "--gpu-mem", "1G", "--mem", "1M", "--", "true", code=1).stderr

    hog = berth.submit("--mem", "512M", "--", "sleep", 600)
    berth.submit("--gpu-share", "300M", "--", "sleep", 600)
    waiting = berth.submit("--gpu-share", "300M", "--", "true")
    assert "the GPU's memory is the host's, of which 212M is free" in berth("why", waiting).stdout
    berth("cancel", hog)
    berth("wait", waiting)


def test_a_discrete_card_that_gives_no_size_does_not_get_the_hosts(berth, nvml):
    nvml.say("card ok GPU-fa4e0011 0 0000FA4E:C0:00.0 0 NVIDIA GB200")
    assert "is unknown" in berth("submit", "--gpu-share", "1M", "--", "true", code=1).stderr


def test_a_job_on_nvidias_cards_loses_an_inherited_list_of_amds(berth):
    def lists():
        return sorted(line for line in berth.sh("env", "--gpus", 1).splitlines() if "_VISIBLE_DEVICES=" in line)

    assert lists() == ["CUDA_VISIBLE_DEVICES=0"]
    berth.env.update(ROCR_VISIBLE_DEVICES="1", HIP_VISIBLE_DEVICES="1")
    assert lists() == ["CUDA_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES="]
