"""A process that nobody submitted, on a card that a job has."""

import getpass
import subprocess
import time

import pytest

from harness import Terminal, after, until

CARD = "card ok GPU-fa4e0000 0 0000FA4E:C0:00.0 81559 NVIDIA H100"
OUT_OF_MEMORY = "echo torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB; exit 1"


@pytest.fixture
def outsider():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def test_it_is_named_everywhere_and_the_job_is_measured_by_its_own_processes(berth, nvml, outsider):
    nvml.say(CARD)
    job = berth.submit("--gpus", 1, "--", "sh", "-c", "echo $$ >pid; " + after("go", OUT_OF_MEMORY)[2])
    nvml.say(
        CARD,
        f"process GPU-fa4e0000 {berth.read('pid')} 8192 computes",
        f"process GPU-fa4e0000 {outsider.pid} 70656 computes",
        "memory GPU-fa4e0000 0 78848",
    )
    named = f"{getpass.getuser()} (sleep, pid {outsider.pid})"
    until(lambda: named in berth("gpus").stdout)
    (gpu,) = berth.json("gpus")
    assert (gpu["job"], [(each["pid"], each["memory_mib"]) for each in gpu["outsiders"]]) == (
        job,
        [(outsider.pid, 70656)],
    )
    assert named in berth("why", job).stdout
    top = Terminal(berth, "top", columns=200)
    top.expect(named)
    top.type("q")
    top.process.wait()
    top.hang_up()
    # A poll counts towards a job only if the job had run for a while when it began.
    time.sleep(2)
    berth("gpus")

    berth.write("go")
    record = berth.ended(job)
    assert record["gpu_peak_memory_mib"] == 8192
    assert f"{named}, outside the queue, held up to 69G of GPU 0" in record["note"]
    answer = berth("why", job).stdout
    assert (named in answer, "the likely cause" in answer, "batch" in answer) == (True, True, False), answer

    nvml.say(CARD)
    until(lambda: berth.json("gpus")[0]["state"] == "free")
    assert [each["job"] for each in berth.json("history")] == [job]
    until(lambda: [use["end"] is not None for use in berth.json("history", "--outside")] == [True])
    (use,) = berth.json("history", "--outside")
    assert (use["user"], use["name"], use["gpu_peak_memory_mib"]) == (getpass.getuser(), "sleep", 70656)
    assert sum(card["failures"] for card in berth.json("suspects")) == 0


def test_it_is_named_for_a_job_that_fails_before_any_poll(berth, nvml, outsider):
    nvml.say(CARD)
    job = berth.submit("--gpus", 1, "--", *after("go", OUT_OF_MEMORY))
    nvml.say(CARD, f"process GPU-fa4e0000 {outsider.pid} 80000 computes")
    berth.write("go")
    berth("wait", job, code=1)
    until(lambda: f"(sleep, pid {outsider.pid})" in berth("why", job).stdout)
