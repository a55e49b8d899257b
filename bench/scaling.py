#!/usr/bin/env python3
"""Measures each operation of the local queue at one size and at ten times that, to show up costs that grow too fast.

Meanwhile it asks for the status again and again, and notes the longest wait. Simulated cards are used.
"""

import argparse
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measuring import BERTH, from_tests, submit_all

wire = from_tests("wire")
LARGEST_ARRAY = 100_000
AFTER_OK, AFTER_ANY = 0, 2


@dataclass
class Cost:
    seconds: float
    longest_wait: float
    megabytes: float


class Queue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": "/usr/bin:/bin", "BERTH_HOME": str(folder / "home"), "BERTH_SIMULATE": "64"}
        self.costs: dict[str, Cost] = {}
        self.peak = 0

    def run(self, *words: object) -> None:
        """Runs a command, and notes its peak memory."""
        # A child of this process would start with this one's memory on its account.
        command = ["/usr/bin/time", "-f", "%M", str(BERTH), *map(str, words)]
        done = subprocess.run(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        if done.returncode > 1 or (done.returncode == 1 and words[0] != "wait"):
            raise RuntimeError(f"{words[:3]} failed: {done.stderr.decode()}")
        self.peak = max(self.peak, int(done.stderr.split()[-1]))

    def status(self) -> dict[str, int]:
        status: dict[str, int] = json.loads(subprocess.check_output([BERTH, "status", "--json"], env=self.env))
        return status

    def send(self, calls: Iterable[bytes]) -> None:
        submit_all(self.folder / "home", calls)

    @contextmanager
    def measuring(self, name: str, *, asks_status: bool = True) -> Iterator[None]:
        waits, over = [0.0], threading.Event()

        def keep_asking() -> None:
            while asks_status and not over.wait(0.02):
                asked = time.perf_counter()
                self.status()
                waits.append(time.perf_counter() - asked)

        asking, self.peak = threading.Thread(target=keep_asking), 0
        asking.start()
        began = time.perf_counter()
        try:
            yield
        finally:
            took = time.perf_counter() - began
            over.set()
            asking.join()
        self.costs[name] = Cost(took, max(waits), self.peak / 1024)

    def measure(self, *words: object, name: str = "") -> None:
        with self.measuring(name or f"`{' '.join(map(str, words))}`"):
            self.run(*words)

    def measure_restart(self, name: str) -> None:
        self.run("stop")
        with self.measuring(name, asks_status=False):
            self.run("status")


def arrays(queue: Queue, tasks: int) -> None:
    with queue.measuring("Submit arrays"):
        for _ in range(10):
            queue.run("submit", "--hold", "--begin", "now+1day", "--array", f"1-{tasks // 10}", "--", "true")
    queue.measure("release", "--all")
    queue.measure("hold", "--all")
    queue.measure("queue", "--json")
    queue.measure("slurm", "squeue", "-r")
    queue.measure_restart("Restart")
    with queue.measuring("`cancel --all`, and `history` after it"):
        queue.run("cancel", "--all")
        queue.run("history")
    queue.measure("slurm", "sacct", "-u", "12345", name="`sacct` of another user")
    queue.measure("slurm", "sacct")
    queue.measure("history", "--csv")
    queue.measure("history", "--all", "--json")
    queue.measure("history", "--all")
    queue.measure("history", "prune", "--before", "0s")


def sweeps(queue: Queue, tasks: int) -> None:
    rows = [(f"0.{i % 1000:03}", i, f"results/run-{i}") for i in range(tasks)]
    table, lines = queue.folder / "runs.csv", queue.folder / "runs.txt"
    table.write_text("lr,seed,out\n" + "".join(f"{lr},{seed},{out}\n" for lr, seed, out in rows))
    lines.write_text("".join(f"python train.py --lr {lr} --seed {seed} --out {out}\n" for lr, seed, out in rows))
    lists = [
        f"--param={name}={','.join(map(str, range(count)))}" for name, count in (("lr", 100), ("seed", tasks // 100))
    ]
    command = ["echo", "{lr}", "{seed}"]
    queue.measure("submit", "--hold", "--array", f"1-{tasks}", "true", name="Submit a plain array")
    queue.measure("submit", "--hold", *lists, *command, name="Submit the product of two lists")
    queue.measure("submit", "--hold", "--param-file", table, *command, "{out}", name="Submit a table")
    queue.measure("submit", "--hold", "--commands", lines, name="Submit a list of commands")
    queue.measure("update", "last", "--time", 5, name="`update` it")
    queue.measure("show", "last_1", name="`show` one of its tasks")
    queue.measure("rerun", "last", "--hold", name="`rerun` it")


def single_jobs(queue: Queue, jobs: int) -> None:
    with queue.measuring("Submit singletons of one name"):
        queue.send(wire.submit(token, singleton=True, hold=token == 0) for token in range(jobs))
    queue.measure_restart("Restart with them")
    queue.measure("slurm", "squeue")
    queue.measure("queue", "--all")
    queue.measure("cancel", "--all", name="Cancel them")


def dependencies(queue: Queue, jobs: int) -> None:
    with queue.measuring("Submit a chain"):
        queue.send([wire.submit(hold=True), *(wire.submit(after=[(AFTER_OK, job)]) for job in range(1, jobs))])
    with queue.measuring("Cancel its first job, and `wait`"):
        queue.run("cancel", 1)
        queue.run("wait")
    array = jobs + 1
    queue.run("submit", "--hold", "--array", f"1-{jobs}", "--", "true")
    with queue.measuring("Submit one job after each task of an array"):
        queue.send(wire.submit(after=[(AFTER_ANY, array, task)], hold=True) for task in range(1, jobs + 1))
    with queue.measuring("Submit as many after the whole array"):
        queue.send(wire.submit(after=[(AFTER_OK, array)]) for _ in range(jobs))
    with queue.measuring("Cancel its tasks by their ids"):
        queue.run("cancel", f"{array}_[1-{jobs}]")
        queue.run("wait", 3 * jobs + 1)
    with queue.measuring("Report an array's failures with `wait`"):
        queue.run("submit", "--after", array, "--array", f"1-{jobs}", "--", "true")
        queue.run("wait", 3 * jobs + 2)


def running(queue: Queue, tasks: int) -> None:
    queue.run("submit", "--gpu-share", "4G", "--array", f"1-{tasks}", "--", "sleep", "600")
    while queue.status()["running"] < tasks:
        time.sleep(0.1)
    time.sleep(1)  # Their supervisors are still starting them.
    with queue.measuring("Cancel them without cgroups, and `wait`"):
        queue.run("cancel", 1)
        queue.run("wait", 1)


# Each has what is counted, and the larger size.
SCENARIOS: dict[str, tuple[Callable[[Queue, int], None], str, int]] = {
    "arrays": (arrays, "tasks in ten arrays", 10 * LARGEST_ARRAY),
    "sweeps": (sweeps, "tasks in a sweep", LARGEST_ARRAY),
    "jobs": (single_jobs, "single jobs", 20_000),
    "dependencies": (dependencies, "dependent jobs", 10_000),
    "running": (running, "running tasks", 400),
}


def costs_of(scenario: Callable[[Queue, int], None], size: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(prefix="berth-", dir="/var/tmp") as folder:
        queue = Queue(Path(folder))
        queue.run("status")
        try:
            scenario(queue, size)
        finally:
            queue.run("stop")
        return queue.costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)} (default all)")
    options = parser.parse_args()
    os.chdir("/")
    for name in options.scenarios or SCENARIOS:
        scenario, unit, size = SCENARIOS[name]
        small, large = (costs_of(scenario, each) for each in (size // 10, size))
        print(f"\n| With {size:,} {unit} | Time | Growth | Longest `status` | The command's memory |")
        print("|---|---|---|---|---|")
        for operation, cost in large.items():
            wait = f"{cost.longest_wait * 1000:.0f} ms" if cost.longest_wait else ""
            memory = f"{cost.megabytes:.0f} MB" if cost.megabytes else ""
            growth = cost.seconds / small[operation].seconds
            print(f"| {operation} | {cost.seconds:.2f} s | {growth:.1f} | {wait} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
