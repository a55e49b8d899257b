"""Faults, drains and what jobs use, on the local queue."""

import json
import re
import time

import pytest

from harness import after, kill, until, uuids
from histories import START, card, load, record, stamp

CARDS = ["card ok GPU-aaaaaaaa 0 0000:01:00.0 40960 A100", "card ok GPU-bbbbbbbb 1 0000:02:00.0 40960 A100"]


@pytest.fixture
def kernel(berth):
    """Appends to the kernel's log, as syslog would."""
    (berth.folder / "log").mkdir()
    path = berth.write("log/kern.log")
    berth.configure(f'kernel_log = "{path}"\nkill_wait = "1s"')

    def say(card, text):
        with path.open("a") as log:
            log.write(f"{stamp(time.time())} kernel: NVRM: Xid (PCI:0000:{card + 1:02x}:00): {text}\n")

    return say


def states(berth):
    return [row["state"] for row in berth.json("gpus")]


def faults(berth):
    return [(each["fault"], each["code"], each["cause"]) for each in berth.json("history", "--faults")]


def test_a_drained_card_gets_no_job_until_it_is_resumed_even_after_a_crash(berth):
    running = berth.submit("--gpus", 4, "--", *after("go"))
    waiting = berth.submit("--gpus", 4, "--", "true")
    assert f"job {running} runs on" in berth("drain", 2, "--reason", "noisy fan\x1b[2J").stderr
    kill(berth.daemon())
    berth.write("go")
    berth("wait", running)
    assert berth.queue() == {waiting: "ReqNodeNotAvail"}
    assert "drained: noisy fan\\x1b[2J" in berth("why", waiting).stdout
    drained = berth.json("gpus")[2]
    assert drained["uuid"] not in berth.sh("echo $BERTH_GPU_UUIDS", "--gpus", 3)
    assert "drained" in berth("submit", "--gpus", 4, "--", "true").stderr
    assert "can never run" in berth("submit", "--gpus", 5, "--", "true", code=1).stderr
    berth("resume", drained["uuid"][:10])
    berth("wait", waiting)
    assert "no card here" in berth("drain", 9, code=1).stderr
    assert "names 4 cards" in berth("drain", "GPU-", code=2).stderr
    assert states(berth) == ["free"] * 4


def test_a_hardware_fault_drains_its_card_and_is_told_with_its_job(berth, kernel):
    job = berth.submit("--gpus", 1, "--", *after("go", "exit 1"))
    own = berth.record(job)["gpus"][0]
    for _ in range(3):
        kernel(own["index"], "79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.")
    until(lambda: "drained" in states(berth))
    berth.write("go")
    assert berth.ended(job)["state"] == "FAILED"
    for verb in "why", "history":
        assert f"card {own['uuid'][:12]} fell off the bus during this job" in berth(verb, job).stdout
    (fault,) = berth.json("history", "--faults", "--gpu", own["uuid"])
    assert (fault["code"], fault["cause"], fault["jobs"][0]["job"]) == (79, "hardware", job)
    header, row = berth("history", "--faults").stdout.splitlines()
    assert header.split()[:7] == ["TIME", "HOST", "CARD", "PCI", "FAULT", "CAUSE", "JOB"]
    assert re.search(rf"{own['uuid'][:12]} +{own['pci']} +Xid 79 +hardware +{job} \(\w+\) +fell off the bus", row)
    # The log still has the lines, and they are not news.
    berth("resume", own["index"])
    berth("stop")
    assert states(berth) == ["free"] * 4
    assert len(faults(berth)) == 1


def test_an_applications_fault_drains_nothing_and_reruns_nothing(berth, kernel):
    job = berth.submit("--gpus", 4, "--requeue", "--", *after("go", "exit 1"))
    kernel(0, "31, pid=7, name=python, Ch 00000008")
    kernel(1, "145, pid=7, name=a, Fatal b, RLW_RX Nonfatal XC0")
    until(lambda: len(faults(berth)) == 2)
    berth.write("go")
    assert berth.ended(job)["state"] == "FAILED"
    assert "the program's fault" in berth("why", job).stdout
    assert (faults(berth), states(berth)) == ([("xid", 31, "application"), ("xid", 145, "wear")], ["free"] * 4)


def test_a_contained_memory_error_reruns_its_job_and_drains_nothing(berth, kernel):
    first_run_fails = f'[ -n "$BERTH_RESTART_COUNT" ] && exit; touch started; {after("go", "exit 1")[2]}'
    job = berth.submit("--gpus", 4, "--requeue", "--", "sh", "-c", first_run_fails)
    until((berth.folder / "started").exists)
    kernel(0, "94, pid=7, name=python, Contained: SM (0x1). RST: No, D-RST: No")
    until(lambda: faults(berth))
    assert berth.queue() == {job: "RUNNING"}
    berth.write("go")
    berth("wait", job)
    first, second = berth.json("history", job)
    assert (first["state"], second["state"]) == ("REQUEUED", "COMPLETED")
    assert "Xid 94" in first["reason"]
    assert (faults(berth), states(berth)) == ([("xid", 94, "wear")], ["free"] * 4)


def test_the_count_that_a_contained_error_raises_drains_nothing(berth, kernel, nvml):
    berth.configure(f'isolation = "none"\nkernel_log = "{berth.folder}/log/kern.log"')
    nvml.say(*CARDS, "wear GPU-aaaaaaaa 0 0 0 0 0", "wear GPU-bbbbbbbb 0 0 0 0 0")
    berth.submit("--hold", "--", "true")
    kernel(0, "94, pid=7, name=python, Contained: SM (0x1). RST: No, D-RST: No")
    until(lambda: faults(berth))
    nvml.say(*CARDS, "wear GPU-aaaaaaaa 0 1 0 0 0", "wear GPU-bbbbbbbb 0 1 0 0 0")
    until(lambda: "drained" in states(berth))
    assert states(berth) == ["free", "drained"]


def test_an_xid_that_needs_a_reset_drains_its_card(berth, kernel):
    berth.submit("--hold", "--", "true")
    for index, code in enumerate((46, 110, 136, 156)):
        kernel(index, f"{code}, pid=7, name=python, x")
    until(lambda: states(berth) == ["drained"] * 4)


def test_stored_xids_are_shown_with_todays_causes(berth):
    stored = {"fault": "xid", "time": stamp(START), "host": "n0", "pci": "0000:01:00.0"}
    load(berth, [{**stored, "code": 46, "cause": "unclear"}, {**stored, "code": 94, "cause": "hardware"}])
    assert faults(berth) == [("xid", 46, "hardware"), ("xid", 94, "wear")]


def test_with_requeue_a_job_leaves_faulty_cards_but_cannot_drain_them_all(berth, kernel):
    job = berth.submit(
        "--gpus",
        1,
        "--requeue",
        "--",
        "sh",
        "-c",
        "echo $CUDA_VISIBLE_DEVICES >card$BERTH_RESTART_COUNT;" + after("go", "exit 1")[2],
    )
    for attempt in "", 1, 2:
        kernel(int(berth.read(f"card{attempt}")), "48, pid=7, name=a, An uncorrectable double bit error")
    until(lambda: states(berth).count("drained") == 3)
    berth.write("go")
    berth("wait", job, code=1)
    attempts = berth.json("history", job)
    assert [each["state"] for each in attempts] == ["REQUEUED", "REQUEUED", "FAILED"]
    assert len({uuids(each)[0] for each in attempts}) == 3
    assert "Xid 48" in attempts[0]["reason"]
    assert f"in attempt 0 of {job}, card" in berth("why", job).stdout


def test_a_card_that_is_found_lost_only_after_the_failure_still_means_a_rerun(berth, nvml):
    nvml.say(*CARDS)
    fading = "\n".join([CARDS[0].replace("ok", "fading"), CARDS[1]])
    script = f'[ $BERTH_GPU_UUIDS = GPU-bbbbbbbb ] && exit; echo "{fading}" >new; mv new nvml/cards; exit 1'
    job = berth.submit("--gpus", 1, "--requeue", "--", "sh", "-c", script)
    berth("wait", job)
    first, second = berth.json("history", job)
    assert (first["state"], first["faults"][0]["fault"], uuids(second)) == ("REQUEUED", "lost", ["GPU-bbbbbbbb"])
    nvml.say(*CARDS)
    until(lambda: states(berth) == ["drained", "free"])


def test_nvml_tells_of_xids_where_the_log_cannot_be_read(berth, nvml):
    nvml.say(*CARDS, "events")
    job = berth.submit("--gpus", 2, "--", *after("go"))
    until(lambda: berth.queue() == {job: "RUNNING"})
    (nvml.folder / "events").write_text("0000:01:00.0 13\n0000:02:00.0 119\n")
    until(lambda: states(berth) == ["allocated", "drained"])
    assert [each["code"] for each in berth.record(job)["faults"]] == [13, 119]


def test_changes_of_the_memory_counters_are_faults_and_old_counts_are_not(berth, nvml):
    nvml.say(*CARDS, "wear GPU-aaaaaaaa 5 2 1 0 0", "wear GPU-bbbbbbbb 0 0 0 0 0")
    berth("status")
    berth("stop")
    assert (states(berth), faults(berth)) == (["free"] * 2, [])
    nvml.say(*CARDS, "wear GPU-aaaaaaaa 9 2 2 1 0", "wear GPU-bbbbbbbb 0 1 0 0 0")
    until(lambda: states(berth) == ["free", "drained"])
    assert sorted(kind for kind, _, _ in faults(berth)) == [
        "ecc-corrected",
        "ecc-uncorrected",
        "remap",
        "remap-pending",
    ]


def test_use_is_recorded_where_the_driver_gives_it_and_an_idle_card_is_pointed_out(berth, nvml):
    berth.configure('isolation = "none"\nidle_after = "1s"')
    cards = [
        *CARDS,
        "card terse GPU-cccccccc 2 0000:03:00.0 40960 A100",
        "power GPU-aaaaaaaa 200",
        "power GPU-bbbbbbbb 50",
    ]
    nvml.say(*cards)
    jobs = [
        berth.submit("--gpus", 1, "--", "sh", "-c", "echo $$ >$BERTH_GPU_UUIDS;" + after("go")[2]) for _ in range(3)
    ]
    nvml.say(*cards, "load GPU-aaaaaaaa 80", f"process GPU-aaaaaaaa {berth.read('GPU-aaaaaaaa')} 3000 computes")
    until(lambda: [bool(row["idle_seconds"]) for row in berth.json("gpus")] == [False, True, False])
    assert "idle for" in berth("gpus").stdout
    assert "has left GPU 1 (GPU-bbbbbbbb) idle" in berth("queue").stderr
    berth.write("go")
    use = {uuids(each)[0]: each for each in map(berth.ended, jobs)}
    keys = "gpu_utilisation", "gpu_peak_memory_mib", "gpu_energy_joules"
    assert [use["GPU-aaaaaaaa"][key] for key in keys[:2]] == [80, 3000]
    assert use["GPU-aaaaaaaa"][keys[2]] > 2 * use["GPU-bbbbbbbb"][keys[2]] > 0
    assert use["GPU-bbbbbbbb"]["gpu_utilisation"] == 0
    assert [use["GPU-cccccccc"][key] for key in keys] == [None] * 3


LOG = """\
Mar  1 21:31:00 n0 sshd[4]: NVRM: Xid (PCI:0000:01:00): 79, forged
2026-03-01T21:33:20+0000 n0.example.org kernel: [ 12.5] NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.
2026-03-01T21:33:21+0000 n0 kernel: NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.
2026-03-05T00:00:00+0000 n1 kernel: NVRM: GPU at PCI:0000:02:00: GPU-12345678
2026-03-05T00:00:00+0000 n1 kernel: NVRM: Xid (PCI:0000:02:00): 63, Row Remapper
"""


@pytest.mark.usefixtures("either_store")
def test_a_saved_kernel_log_is_joined_to_the_jobs_of_its_time(berth):
    load(
        berth, [record(1, [card(0, 0)], "FAILED"), record(2, [card(0, 0)]), record(3, [card(1, 0)], start=START + 700)]
    )
    path = berth.write("kern.log", LOG)
    assert berth("history", "import", path).stdout.startswith("2 added")
    assert berth("history", "import", path).stdout.startswith("0 added, 0 updated, 2 already")
    assert {each["job"]: len(each["faults"]) for each in berth.json("history")} == {"1": 1, "2": 0, "3": 0}
    listed = berth.json("history", "--faults")
    assert [each["uuid"] for each in listed] == [card(0, 0)["uuid"], "GPU-12345678"]

    exported = berth("history", "export").stdout + berth("history", "export", "--faults").stdout
    assert len([json.loads(line) for line in exported.splitlines()]) == 5
    berth("history", "prune", "--before", "now")
    assert faults(berth) == []
    berth("history", "import", "-", input=exported)
    assert berth.json("history", "--faults") == listed


def test_a_log_with_only_uptimes_needs_the_boot(berth):
    path = berth.write(
        "dmesg", "[    0.000000] Linux version 6.1\n[  100.25] NVRM: Xid (0000:03:00): 14, Channel 00000001\n"
    )
    assert "--boot" in berth("history", "import", path, code=2).stderr
    berth("history", "import", "--boot", stamp(START), "--host", "n9", path)
    (fault,) = berth.json("history", "--faults")
    assert (fault["time"], fault["host"], fault["uuid"]) == (stamp(START + 100), "n9", None)


def test_a_kernel_log_with_colours_or_pasted_from_a_web_page_is_read(berth):
    coloured = "\x1b[32m[Sun Mar  1 21:33:20 2026] \x1b[0m\x1b[33mNVRM: \x1b[0;1mXid (PCI:0000:01:00): 79, x\x1b[0m"
    pasted = "[Sun Mar  1 22:00:00 2026] NVRM: Xid (PCI:0000:02:00): 48, µ".replace(" ", "\u00a0")
    berth("history", "import", "-", input=f"{coloured}\n{pasted}\n")
    faults = [json.loads(line) for line in berth("history", "export", "--faults").stdout.splitlines()]
    assert [(each["code"], each["pci"], each["detail"]) for each in faults] == [
        (79, "0000:01:00.0", "x"),
        (48, "0000:02:00.0", "µ"),
    ]


OFF_THE_BUS = """\
{} NVRM: The NVIDIA GPU 0000:02:00.0
               NVRM: (PCI ID: 10de:2330) installed in this system has
               NVRM: fallen off the bus and is not responding to commands.
"""


def test_a_card_that_fell_off_the_bus_with_no_xid_is_imported(berth):
    berth("history", "import", "--boot", stamp(START), "-", input=OFF_THE_BUS.format("[  611.402217]"))
    (fault,) = berth.json("history", "--faults")
    assert (fault["time"], fault["pci"], fault["code"]) == (stamp(START + 611), "0000:02:00.0", 79)


@pytest.mark.usefixtures("kernel")
def test_a_card_that_falls_off_the_bus_with_no_xid_is_drained(berth):
    berth.submit("--hold", "--", "true")
    for line in OFF_THE_BUS.format(f"{stamp(time.time())} kernel:").splitlines(keepends=True):
        with (berth.folder / "log/kern.log").open("a") as log:
            log.write(line)
        berth("status")
    until(lambda: states(berth) == ["free", "drained", "free", "free"])
    assert faults(berth) == [("xid", 79, "hardware")]
