#!/usr/bin/env python3
"""Measures the local queue beside task-spooler and xargs, on trivial one-GPU jobs and four slots.

bench/local_queue.py                                  simulated cards, so no confinement
sudo tests/labs/gpu-lab bench/local_queue.py --real   the lab's cards, with each job confined
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

BERTH = Path(__file__).resolve().parent.parent / "build/release/berth"
TRUE = "/bin/true"


def shell(script: str) -> float:
    """Returns the seconds that it took."""
    began = time.perf_counter()
    subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def repeat(count: int, command: str) -> str:
    return f"i=0; while [ $i -lt {count} ]; do {command}; i=$((i + 1)); done"


@contextmanager
def fresh_queues() -> Iterator[Path]:
    # /var/tmp is on a disk, where a sync costs something; /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.environ.update(BERTH_HOME=f"{name}/berth", TS_SOCKET=f"{name}/tsp", TMPDIR=name)
        shell("berth status; tsp -S 4")
        try:
            yield Path(name)
        finally:
            shell("berth cancel --all; berth stop; tsp -K")


def start_latency(submit: str) -> float:
    """Milliseconds from running the submit command to the job's first output, on an idle queue."""
    with fresh_queues() as folder:
        fifo = folder / "fifo"
        os.mkfifo(fifo)
        reader = os.open(fifo, os.O_RDWR)
        samples = []
        for _ in range(100):
            began = time.perf_counter()
            process = subprocess.Popen([*submit.split(), "sh", "-c", f"echo >{fifo}"], stdout=subprocess.DEVNULL)
            os.read(reader, 1)
            samples.append(time.perf_counter() - began)
            process.wait()
            time.sleep(0.01)
        os.close(reader)
    return 1000 * statistics.median(samples)


def rate(count: int, script: str) -> float:
    with fresh_queues():
        return count / shell(script)


def compare(rounds: int, title: str, ours: Callable[[], float], peer: str, theirs: Callable[[], float]) -> None:
    """The two take turns, so that a change in the machine's load hits both."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    ratios = sorted(a / b for a, b in pairs)
    berth, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{title:34} berth {berth:7.1f}   {peer:5} {other:7.1f}   ratio {statistics.median(ratios):.2f} ({spread})")


def daemon_megabytes() -> float:
    pid = json.loads(subprocess.check_output(["berth", "status", "--json"]))["pid"]
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def with_jobs_waiting(count: int) -> None:
    submit = f"berth submit --gpus 1 -- {TRUE}"
    with fresh_queues():
        idle = daemon_megabytes()
        shell("berth submit --gpus 4 -- sleep 86400")
        shell(f"seq {count} | xargs -P4 -I{{}} {submit}")
        submitting = shell(repeat(200, submit)) / 200
        loaded = daemon_megabytes()
        restart = shell("berth stop; berth status")
    print(
        f"{count} jobs waiting: submit {1000 * submitting:.1f} ms, restart {1000 * restart:.0f} ms, "
        f"daemon {loaded:.0f} MB ({idle:.0f} MB when empty)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", action="store_true", help="use this machine's cards, of which there must be four")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--waiting", type=int, nargs="*", default=[10_000], help="lengths of queue to measure")
    options = parser.parse_args()
    if not BERTH.exists() or not shutil.which("tsp"):
        sys.exit("this needs the release build and Debian's task-spooler")
    os.environ["PATH"] = f"{BERTH.parent}:{os.environ['PATH']}"
    if not options.real:
        os.environ["BERTH_SIMULATE"] = "4"

    submit = "berth submit --gpus 1 --"
    compare(options.rounds, "start latency, ms", lambda: start_latency(submit), "tsp", lambda: start_latency("tsp"))
    compare(
        options.rounds,
        "500 jobs, one submit each, jobs/s",
        lambda: rate(500, repeat(500, f"{submit} {TRUE}") + "; berth wait"),
        "tsp",
        lambda: rate(500, repeat(500, f"tsp {TRUE}") + "; tsp -w"),
    )
    compare(
        options.rounds,
        "array of 10,000, tasks/s",
        lambda: rate(10_000, f"berth submit --gpus 1 --array 1-10000 -- {TRUE}; berth wait"),
        "xargs",
        lambda: rate(10_000, f"seq 10000 | xargs -P4 -n1 {TRUE}"),
    )
    for count in options.waiting:
        with_jobs_waiting(count)


if __name__ == "__main__":
    main()
