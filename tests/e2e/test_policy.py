"""Order, placement and sharing, as users of the queue meet them."""

import json
import os
import subprocess
import time

import pytest

from harness import after, until, uuids


def simulate(berth, *cards):
    berth.env["BERTH_SIMULATE"] = str(berth.write("cards.json", json.dumps(cards)))


def indices(berth, job):
    return [gpu["index"] for gpu in berth.record(job)["gpus"]]


def test_a_short_job_fills_the_gap_before_a_reservation(berth):
    holder = berth.submit("--gpus", 3, "--time", "1h", "--", *after("go"))
    wide = berth.submit("--gpus", 4, "--time", "1h", "--", "true")
    long = berth.submit("--gpus", 1, "--time", "2h", "--", "true")
    endless = berth.submit("--gpus", 1, "--", "true")
    berth("wait", berth.submit("--gpus", 1, "--time", "30m", "--", "true"))
    rows = {row["job"]: row for row in berth.json("queue")}
    assert [rows[job]["reason"] for job in (holder, wide, long, endless)] == [None, "Resources", "Priority", "Priority"]
    began, *expected = (rows[holder]["start"], *(rows[job]["expected_start"] for job in (wide, long, endless)))
    seconds = [time.mktime(time.strptime(each, "%Y-%m-%dT%H:%M:%SZ")) for each in (began, *expected)]
    assert [each - seconds[0] for each in seconds[1:]] == [3600, 7200, 7200]
    assert f"job {wide} goes first, and waits for 4 GPUs; until then there is time" in berth("why", long).stdout
    assert "it starts at" in berth("why", wide).stdout


def test_limits_priorities_and_a_time_to_begin(berth):
    me = berth.sh("id -un").strip()
    berth("stop")
    berth.configure(f'[limits]\nmax_gpus = 1\nmax_time = "2h"\n[users."{me}"]\nmax_gpus = 2\ndefault_time = "1h"\n')
    assert "your max_gpus is 2" in berth("submit", "--gpus", 3, "--", "true", code=1).stderr
    assert "your max_time is 2:00:00" in berth("why", "--time", "3h", code=1).stdout
    berth.submit("--gpus", 2, "--", *after("go"))
    jobs = [
        berth.submit("--gpus", 2, "--priority", rank, "--", "sh", "-c", f"echo {rank} >>order") for rank in (1, 3, 2)
    ]
    later = berth.submit("--begin", "now+1hour", "--", "true")
    assert list(berth.queue().values())[1:] == ["AssocGrpGRES"] * 3 + ["BeginTime"]
    assert berth.json("queue")[0]["time_limit_seconds"] == 3600
    berth.write("go")
    berth("wait", *jobs, berth.submit("--begin", "now+2", "--", "true"))
    assert berth.read("order").split() == ["3", "2", "1"]
    assert berth.queue() == {later: "BeginTime"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[limits]\nmax_gpu = 1", "did you mean max_gpus"),
        ("[users.a]\nshare = 0", "berth.toml:2: share"),
        ("users = 1", "must be a table"),
    ],
)
def test_a_bad_policy_is_named(berth, text, complaint):
    berth.configure(text)
    assert complaint in berth("queue", code=2).stderr
    berth.configure("")


def test_wide_jobs_get_linked_cards_and_small_ones_leave_those_whole(berth):
    simulate(berth, *({"nvlink": group} for group in "abab"), {}, {"model": "T4"})
    requests = [["--gpus", 1], ["--gpus", 1], ["--gpus", 1], ["--gpus", 2]]
    jobs = [berth.submit(*request, "--", "sleep", 600) for request in requests]
    assert [indices(berth, job) for job in jobs] == [[5], [4], [0], [1, 3]]


def test_jobs_that_opt_in_share_a_card(berth):
    berth.env["BERTH_SIMULATE"] = "2"
    assert "not enforced" in berth("submit", "--gpu-share", "25G", "--", "sleep", 600).stderr
    second = berth.submit("--gpu-share", "10G", "--", "sleep", 600)
    whole = berth.submit("--gpus", 1, "--", "sleep", 600)
    too_large = berth.submit("--gpu-share", "10G", "--", "true")
    assert [(gpu["state"], gpu["job"], gpu["share_left_mib"]) for gpu in berth.json("gpus")] == [
        ("shared", f"1,{second}", 5120),
        ("allocated", whole, None),
    ]
    assert "with 5G left" in berth("why", too_large).stdout
    berth("stop")
    berth("cancel", 1)
    assert uuids(berth.ended(too_large)) == uuids(berth.record(second))
    assert "can never run" in berth("submit", "--gpu-share", "41G", "--", "true", code=1).stderr


def card(number, minor=None):
    slot = number if minor is None else minor
    return f"card ok GPU-fa4e000{number} {slot} 0000FA4E:C{slot}:00.0 81559 NVIDIA H100"


def test_a_card_in_use_outside_the_queue_is_not_handed_out(berth, nvml):
    with subprocess.Popen(["sleep", "600"]) as outsider:
        small = [f"process GPU-fa4e0001 {os.getpid()} 500 computes", f"process GPU-fa4e0001 {os.getppid()} 4000 draws"]
        nvml.say(card(0), card(1), f"process GPU-fa4e0000 {outsider.pid} 30000 computes", *small)
        assert berth.sh("echo $BERTH_GPU_UUIDS", "--gpus", 1) == "GPU-fa4e0001\n"
        job = berth.submit("--gpus", 2, "--", "true")
        busy = berth.json("gpus")[0]
        assert (busy["state"], busy["outsiders"][0]["name"], busy["outsiders"][0]["memory_mib"]) == (
            "in-use",
            "sleep",
            30000,
        )
        assert f"(sleep, pid {outsider.pid})" in berth("why", job).stdout
        assert f"(sleep, pid {outsider.pid})" in berth("gpus").stdout
        outsider.kill()
    nvml.say(card(0), card(1), *small, "load GPU-fa4e0001 90")
    until(lambda: [gpu["state"] for gpu in berth.json("gpus")] == ["free", "in-use"])
    nvml.say(card(0), card(1))
    berth("wait", job)


def test_a_job_that_strays_or_takes_more_than_its_share_is_recorded(berth, nvml):
    nvml.say(card(0), card(1))
    job = berth.submit("--gpu-share", "1G", "--", "sh", "-c", "(sleep 600 & echo $! >pid); " + after("go")[2])
    pid = berth.read("pid")
    nvml.say(card(0), card(1), f"process GPU-fa4e0000 {pid} 2000 computes", f"process GPU-fa4e0001 {pid} 2000 computes")
    until(lambda: berth.json("gpus")[1]["state"] == "in-use")
    assert "which it was not given" in berth("queue").stderr
    berth.write("go")
    assert berth.ended(job)["note"] == (
        "it used more than its --gpu-share of 1G on GPU 0 (GPU-fa4e0000); "
        "it used GPU 1 (GPU-fa4e0001), which it was not given"
    )


def test_cards_are_followed_by_uuid_across_a_restart(berth, nvml):
    nvml.say(card(0), card(1), card(2))
    first = berth.submit("--gpus", 1, "--", "sleep", 600)
    waiting = berth.submit("--gpus", 3, "--", "true")
    until(lambda: berth.queue()[first] == "RUNNING")
    berth("stop")
    nvml.say(card(7, minor=0), card(0, minor=1))
    assert [(gpu["uuid"], gpu["job"]) for gpu in berth.json("gpus")] == [
        ("GPU-fa4e0007", None),
        ("GPU-fa4e0000", first),
    ]
    assert berth.queue()[waiting] == "ReqNodeNotAvail"
    assert berth.sh("echo $BERTH_GPU_UUIDS $CUDA_VISIBLE_DEVICES", "--gpus", 1) == "GPU-fa4e0007 0\n"
    berth("cancel", first)
    nvml.say(card(7, minor=0), card(0, minor=1), card(2))
    berth("wait", waiting)


def test_nvlink_is_learnt_from_nvml(berth, nvml):
    nvml.say(card(0), card(1), card(2), "link GPU-fa4e0000 0000FA4E:C2:00.0", "link GPU-fa4e0002 0000FA4E:C0:00.0")
    assert berth.sh("echo $CUDA_VISIBLE_DEVICES", "--gpus", 2) == "0,2\n"


def test_why_names_the_limit_that_a_job_waits_for(berth):
    berth.configure("[limits]\nmax_gpus = 2")
    array = berth.submit("--gpus", 1, "--array", "1-3%1", "--", *after("go", "exit 1"))
    assert "1 of its tasks are running, the most that its --array allows" in berth("why", f"{array}_3").stdout
    assert "is at the max_gpus of berth.toml" in berth("why", berth.submit("--gpus", 2, "--", "true")).stdout
    berth.write("go")
    berth("wait", array, code=1)
    assert "has 3 tasks: 3 failed" in berth("why", array).stdout
