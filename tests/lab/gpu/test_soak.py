"""Many jobs of several users, while everything that can go wrong does.

BERTH_SOAK_JOBS and BERTH_SOAK_SEED choose the length and the dice. The order of events also depends on timing.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import pytest

from harness import alive, process_ids, until

JOBS = int(os.environ.get("BERTH_SOAK_JOBS", "600"))
SEED = int(os.environ.get("BERTH_SOAK_SEED", "1"))
# The locks last as long as any of the job's processes, so a card that is handed out too early shows.
JOB = """#!/bin/bash
echo "$BERTH_JOB_ID" >>{top}/ran
for uuid in ${{BERTH_GPU_UUIDS//,/ }}; do
    exec {{lock}}<"{top}/$uuid"
    flock --nonblock "$lock" || echo "$BERTH_JOB_ID shares $uuid" >>{top}/wrong
done
[[ $1 != opens || $(open-gpus | wc -l) == "$2" ]] || echo "$BERTH_JOB_ID is not confined" >>{top}/wrong
[[ $1 != steps ]] || {{ berth run --gpus 1 -- sleep 0.02 & berth run --gpus 1 -- true; wait; }}
[[ $1 != leaves ]] || setsid sleep 600 &
sleep "0.0$3"
[[ $1 != fails ]]
"""


def processes():
    names = {}
    for pid in process_ids():
        with suppress(OSError):
            names[pid] = Path(f"/proc/{pid}/comm").read_text().strip()
    return {pid: name for pid, name in names.items() if alive(pid)}


class Storm:
    """Keeps the daemon up as systemd would, and does the damage."""

    def __init__(self, machine):
        self.machine, self.dice, self.done, self.over = machine, random.Random(SEED), Counter(), threading.Event()
        self.clock = machine.top / "clock"
        self.set_clock("+0")
        library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None) or pytest.skip("needs faketime")
        faked = {
            "FAKETIME_TIMESTAMP_FILE": str(self.clock),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.variables = {"LD_PRELOAD": str(library), "NO_FAKE_STAT": "1", **faked}
        self.start()

    def start(self):
        self.daemon = self.machine.root.start("serve", env=self.variables, stdout=DEVNULL, stderr=DEVNULL)

    def set_clock(self, offset):
        self.machine.root.write("clock", offset).rename(self.clock)

    def kill_daemon(self, how=signal.SIGKILL):
        self.daemon.send_signal(how)
        self.daemon.wait()
        time.sleep(self.dice.random() / 10)
        self.start()

    def kill_supervisor(self):
        for path in (self.machine.home / "run").glob("*.attempt"):
            with suppress(OSError, IndexError):
                os.kill(int(path.read_text().split("supervisor ")[1].split()[0]), signal.SIGKILL)
                self.done["supervisors hit"] += 1
                return

    def fill_disk(self):
        with suppress(OSError), open(self.machine.home / "filler", "wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        time.sleep(0.3)
        if self.dice.random() < 0.3:
            self.kill_daemon()
        (self.machine.home / "filler").unlink()

    def jump_clock(self):
        self.set_clock(self.dice.choice(["+0", "+3h", "-3h", "+40d", "-400d"]))

    def replace_program(self):
        program = self.machine.root.binary
        os.rename(shutil.copy(program, f"{program}.new"), program)
        if self.dice.random() < 0.5:
            self.kill_daemon(signal.SIGTERM)

    def rage(self):
        harms = [self.kill_daemon, self.kill_supervisor, self.fill_disk, self.jump_clock, self.replace_program]
        while not self.over.is_set():
            for harm in self.dice.sample(harms, len(harms)):
                time.sleep(self.dice.random() / 3)
                if self.daemon.poll() is not None:
                    self.start()
                harm()
                self.done[harm.__name__] += 1
        self.set_clock("+0")
        self.kill_daemon()


def keep_submitting(user, script, dice):
    """Returns the tasks that were acknowledged, each with its kind, and those that it tried to cancel."""
    accepted, cancelled = {}, set()
    while len(accepted) < JOBS / 2:
        kind, gpus = dice.choice(["plain"] * 4 + ["opens", "steps", "leaves", "fails"]), dice.choice([1, 1, 1, 1, 2, 4])
        size = dice.choice([0] * 6 + [3, 12])
        result = user(
            "submit",
            "--gpus",
            gpus,
            *([f"--array=1-{size}"] if size else []),
            script,
            kind,
            gpus,
            dice.randrange(4),
            code=None,
        )
        if result.returncode != 0:
            assert any(cause in result.stderr for cause in ("disk is full", "not running")), result
            time.sleep(0.05)
            continue
        job = result.stdout.strip()
        tasks = [f"{job}_{index + 1}" for index in range(size)] or [job]
        assert not accepted.keys() & set(tasks)
        accepted.update(dict.fromkeys(tasks, kind))
        if dice.random() < 0.15:
            victim = dice.choice(list(accepted)[-30:])
            cancelled.add(victim)
            user("cancel", victim, code=None)
        if dice.random() < 0.05:
            user("wait", job, code=None)
    return accepted, cancelled


@pytest.mark.release
def test_no_job_is_lost_or_run_twice_and_nothing_leaks(machine):
    root, shared = machine.root, machine.top / "shared"
    shared.mkdir()
    for name in ["ran", "wrong", *(card["uuid"] for card in root.json("gpus"))]:
        (shared / name).touch()
        (shared / name).chmod(0o666)
    script = root.write("job.sh", JOB.format(top=shared))
    cgroups, before = machine.cgroups(), processes()
    machine.home.mkdir()
    with machine.mounted("-t", "tmpfs", "-o", f"size={20 + JOBS // 100}M,mode=755", "small", machine.home):
        root.configure('kill_wait = "1s"')
        storm = Storm(machine)

        def descriptors():
            machine.alice("run", "--gpus", 1, "--", "true")
            machine.alice("history")
            until(lambda: processes().keys() - before.keys() == {storm.daemon.pid}, "the supervisors to leave")
            listing = subprocess.run(["ls", "-l", f"/proc/{storm.daemon.pid}/fd"], capture_output=True, text=True)
            assert "queue.db" in listing.stdout
            return Counter(re.sub(r"[0-9]+", "", target) for target in re.findall(" -> (.*)", listing.stdout))

        usual = descriptors()
        with ThreadPoolExecutor() as pool:
            raging = pool.submit(storm.rage)
            users = [
                pool.submit(keep_submitting, user, script, random.Random(SEED + i))
                for i, user in enumerate((machine.alice, machine.bob))
            ]
            try:
                results = [each.result() for each in users]
            finally:
                storm.over.set()
            raging.result()
        # One daemon also sees some hundred jobs through, so that what it leaks adds up.
        machine.bob("wait", machine.bob.submit("--gpus", 1, "--array", "1-200", "--name", "true", "--", "true"))
        until(lambda: not machine.alice.json("queue"), "the queue to empty")
        # What is open at only one of the three moments is at work, and has not leaked.
        assert (descriptors() & descriptors() & descriptors()) - usual == Counter()
        records = [each for each in root.json("history", "--all") if each["name"] != "true"]
        assert (root.json("status")["warnings"], os.listdir(machine.home / "run")) == ([], [])
        root("stop")
        storm.daemon.wait()

    accepted = {task: kind for tasks, _ in results for task, kind in tasks.items()}
    cancelled = {task for _, tasks in results for task in tasks}
    runs = Counter((shared / "ran").read_text().split())
    states = {each["job"]: each["state"] for each in records}
    print(f"{len(accepted)} tasks: {dict(Counter(states.values()))}, through {dict(storm.done)}")
    assert (shared / "wrong").read_text() == ""
    assert len(states) == len(records)
    assert accepted.keys() <= states.keys()
    assert set(runs.values()) == {1}
    assert runs.keys() <= states.keys()
    for task, kind in accepted.items():
        if states[task] != "LOST" and not (states[task] == "CANCELLED" and task in cancelled):
            assert (task, states[task], runs[task]) == (task, "FAILED" if kind == "fails" else "COMPLETED", 1)
    assert list(states.values()).count("LOST") <= storm.done["supervisors hit"]
    assert storm.done["supervisors hit"] > 0
    assert (machine.cgroups(), processes().keys() - before.keys()) == (cgroups, set())
