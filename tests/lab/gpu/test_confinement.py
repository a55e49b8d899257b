"""The card that a job is given, can open and is remembered for is the same card."""

import ctypes
import errno
import os
import stat
import struct
from pathlib import Path

from harness import FakeNvml, Terminal, after, alive, kill, opened, parent_of, remembered, until, uuids


def test_without_nvml_cards_are_found_and_counted_in_pci_order(machine):
    cards = machine.alice.json("gpus")
    assert [(gpu["index"], gpu["minor"], gpu["pci"]) for gpu in cards] == [
        (0, 3, "0000:91:00.0"),
        (1, 2, "0000:a1:00.0"),
        (2, 1, "0000:b1:00.0"),
        (3, 0, "0000:c1:00.0"),
    ]
    assert {(gpu["model"], gpu["state"]) for gpu in cards} == {("NVIDIA A100-SXM4-40GB", "free")}


def test_an_unprivileged_job_opens_exactly_the_cards_that_history_names(service):
    users = service.alice, service.bob, service.alice, service.bob
    script = "open-gpus >$BERTH_JOB_ID; echo [$CUDA_VISIBLE_DEVICES] >$BERTH_JOB_ID.visible; sleep 600"
    jobs = [user.submit("--gpus", count, "--", "sh", "-c", script) for user, count in zip(users, "1210", strict=True)]
    everything = []
    for user, job, visible in zip(users, jobs, ("[0]", "[0,1]", "[0]", "[]"), strict=True):
        assert user.read(f"{job}.visible") == visible
        cards = opened((user.folder / job).read_text())
        assert cards == remembered(service.bob.record(job))
        assert service.bob.record(job)["isolation"] == service.isolation
        everything += cards
    assert len(set(everything)) == len(everything) == 4


def test_there_is_no_other_way_into_a_card(service):
    """Not by its render nodes, by another node with its numbers, or by leaving the cgroup."""
    service.bob.submit("--gpus", 1, "--", "sleep", 600)
    os.mknod(service.top / "copy", stat.S_IFCHR, os.stat("/dev/nvidia3").st_rdev)
    (service.top / "copy").chmod(0o666)
    script = f"""
        for procs in $(find /sys/fs/cgroup -name cgroup.procs); do echo 0 >$procs; done 2>/dev/null
        for node in /dev/nvidia* /dev/dri/*; do dd if=$node iflag=noctty count=0 2>/dev/null && echo $node; done
        dd if={service.top}/copy count=0 2>&1 | grep -o 'not permitted'
    """
    *nodes, verdict = service.alice.sh(script, "--gpus", 1).splitlines()
    (card,) = service.alice.record(2)["gpus"]
    own = [f"/dev/dri/{node.name}" for node in Path(f"/sys/bus/pci/devices/{card['pci']}/drm").iterdir()]
    assert sorted(nodes) == sorted([f"/dev/nvidia{card['minor']}", "/dev/nvidiactl", *own])
    assert verdict == "not permitted"


def test_the_gpu_is_visible_in_the_shell_and_in_each_step_and_nothing_hangs(service):
    service.bob.submit("--gpus", 2, "--", "sleep", 600)
    terminal = Terminal(service.alice, "shell", "--gpus", 1)
    terminal.expect("job 2 has started")
    cards = remembered(service.alice.record(2))
    assert len(cards) == 1
    for prefix in "", "berth run --", "berth run --gpus 1 --":
        assert opened(terminal.ask(f"{prefix} open-gpus")) == cards
        assert terminal.ask(f"{prefix} printenv CUDA_VISIBLE_DEVICES") == "0"
    assert terminal.ask("berth run hostname; stat -c %U $(tty)").split() == ["box", "alice"]
    terminal.hang_up()
    terminal.process.wait(60)
    until(lambda: "2" not in service.alice.queue())


def test_parallel_steps_are_told_different_ordinals_of_the_jobs_cards(service):
    alice = service.alice
    service.bob.submit("--gpus", 1, "--", "sleep", 600)
    alice.write("step", "echo $CUDA_VISIBLE_DEVICES $BERTH_GPU_UUIDS >>told; until [ $(wc -l <told) = 2 ]; do :; done")
    alice.sh("berth run -G1 -- sh step & berth run -G1 -- sh step; wait", "--gpus", 2)
    assert sorted(alice.read("told").splitlines()) == [f"{i} {uuid}" for i, uuid in enumerate(uuids(alice.record(2)))]


def test_nothing_of_a_job_survives_it(machine):
    before = machine.cgroups()
    machine.root.configure('kill_wait = "1s"')
    machine.root("status")
    machine.alice.write("hop", "trap '' TERM; echo $$ >pid; sleep 0.05; env -i setsid -f /bin/sh hop")
    machine.alice.sh("sh hop", "--gpus", 1)
    last = machine.alice.read("pid")
    assert not alive(int(last))
    machine.root("stop")
    assert machine.cgroups() == before
    assert machine.alice.read("pid") == last


def test_a_job_stays_confined_without_its_daemon_and_dies_with_its_supervisor(service):
    alice = service.alice
    script = "env -i setsid -f sh -c 'echo $$ >stray; exec sleep 600'; echo $$ >pid; "
    job = alice.submit("--gpus", 2, "--", "sh", "-c", script + after("go", "open-gpus >t; mv t out; sleep 600")[2])
    processes = [int(alice.read(name)) for name in ("pid", "stray")]
    kill(service.root.daemon())
    alice.write("go")
    cards = opened(alice.read("out"))
    kill(parent_of(processes[0]))
    service.root("status")
    assert (alice.ended(job)["state"], remembered(alice.record(job))) == ("LOST", cards)
    assert not any(map(alive, processes))
    assert not [cgroup for cgroup in service.cgroups() if "job-" in cgroup]


def test_a_daemon_that_a_confined_job_started_is_not_confined_with_it(service):
    root = service.root
    parent = root.submit("--gpus", 1, "--", *after("go", "berth submit --gpus 4 -- open-gpus >child"))
    kill(root.daemon())
    root.write("go")
    child = root.read("child")
    root("wait", parent)
    assert root.ended(child)["state"] == "COMPLETED"
    assert len(opened(root("logs", child).stdout)) == 4


def refuse_clone3():
    """As Linux before 5.3 does, and some containers."""
    load_number, jump_if_equal, give, clone3, as_errno, allow = 0x20, 0x15, 0x06, 435, 0x50000, 0x7FFF0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, clone3), (give, 0, 0, as_errno | errno.ENOSYS)]
    steps.append((give, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, as_filter = 22, 2
    assert ctypes.CDLL(None).prctl(set_seccomp, as_filter, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def test_jobs_are_confined_without_clone3(machine):
    machine.root("status", preexec_fn=refuse_clone3)
    output = machine.alice.sh("open-gpus; grep Seccomp: /proc/self/status", "--gpus", 2)
    assert output.endswith("Seccomp:\t2\n")
    assert len(opened(output)) == 2
    assert opened(output) == remembered(machine.alice.record(1))


def test_a_broken_nvml_leaves_the_kernels_list(machine):
    nvml = FakeNvml(machine.top / "nvml")
    machine.root.env["LD_LIBRARY_PATH"] = str(nvml.folder)
    machine.root.configure('probe_timeout = "1s"')
    for line, cause in ("init 18", "version mismatch"), ("init hang", "no answer"), ("init crash", "crashed"):
        nvml.say(line)
        assert cause in machine.root("status").stdout
        assert len(opened(machine.alice.sh("open-gpus", "--gpus", 4))) == 4
        machine.root("stop")


def test_a_lost_card_keeps_its_name_and_is_neither_given_nor_open(machine):
    cards = machine.root.json("gpus")
    nvml = FakeNvml(machine.top / "nvml")
    machine.root.env["LD_LIBRARY_PATH"] = str(nvml.folder)
    nvml.say(*(f"card {'ok' if c['index'] else 'lost'} {c['uuid']} {c['minor']} {c['pci']} 40960 A100" for c in cards))
    machine.root("status")
    states = [(gpu["uuid"], gpu["state"]) for gpu in machine.alice.json("gpus")]
    assert states == [(card["uuid"], "free" if card["index"] else "lost") for card in cards]
    assert {card.minor for card in opened(machine.alice.sh("open-gpus", "--gpus", 3))} == {0, 1, 2}
    assert "lost" in machine.alice("run", "--gpus", 4, "--", "true", code=125).stderr


def test_a_memory_limit_that_cannot_be_enforced_says_so(service):
    enforced = service.root.json("status")["limits_memory"]
    assert ("not enforced" in service.alice("run", "--mem", "1G", "--", "true").stderr) != enforced


def test_isolation_that_is_demanded_and_missing_stops_the_daemon(machine):
    machine.root.configure(f'isolation = "{"cgroup1" if machine.isolation == "cgroup2" else "cgroup2"}"')
    assert "not mounted" in machine.root("status", code=1).stderr
