#!/usr/bin/env python3
"""Measures the local queue beside its peers, on trivial one-GPU jobs and four slots.

bench/local_queue.py                                  simulated cards, so no confinement
sudo tests/labs/gpu-lab bench/local_queue.py --real   the lab's cards, with each job confined

It needs Debian's task-spooler. It also runs bench/floor.cpp if the target `floor` is built, pueue if that is on PATH
(conda-forge has it), and with --slurm a real Slurm in tests/labs/slurm-lab, which needs root.
"""

import argparse
import json
import os
import pty
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import BERTH, from_tests, seconds, submit_all
from queues import FLOOR, Queue, berth, floor, pueue, shell, slurm, task_spooler

TRUE = "/bin/true"
Measure = Callable[[Queue], float]


def repeat(count: int, command: str) -> str:
    return f"i=0; while [ $i -lt {count} ]; do {command}; i=$((i + 1)); done"


def start_latency(queue: Queue) -> float:
    """Milliseconds from running the submit command to the job's first output, on an idle queue."""
    fifo, job = queue.folder / "fifo", queue.folder / "job"
    os.mkfifo(fifo)
    job.write_text(f"#!/bin/sh\necho >{fifo}\n")
    job.chmod(0o755)
    # A shell does the timing, so that it can run where the queue's commands do.
    sample = (
        f"a=$EPOCHREALTIME; {queue.submit} {job} >/dev/null & read -r <&3; echo $a $EPOCHREALTIME; wait; sleep 0.02"
    )
    script = f"exec 3<>{fifo}; {repeat(queue.jobs // 5, sample)}"
    lines = subprocess.check_output([*queue.enter, "bash", "-c", script], text=True).splitlines()
    return 1000 * statistics.median(float(end) - float(start) for start, end in map(str.split, lines))


def rate_with(submitters: int) -> Measure:
    def measure(queue: Queue) -> float:
        loop = repeat(queue.jobs // submitters, f"{queue.submit} {TRUE}")
        return queue.jobs / shell(f"({loop}) & " * submitters + f"wait; {queue.wait}", queue.enter)

    return measure


def array_rate(queue: Queue) -> float:
    if queue.name == "xargs":
        return 10_000 / shell(f"seq 10000 | xargs -P4 -n1 {TRUE}")
    return 10_000 / shell(f"berth submit --gpus 1 --array 1-10000 -- {TRUE}; berth wait")


def report(title: str, results: dict[str, list[float]]) -> None:
    ours = results.pop("berth")
    print(f"{title}\n  {'berth':13}{statistics.median(ours):8.1f}")
    for peer, theirs in results.items():
        ratios = sorted(a / b for a, b in zip(ours, theirs, strict=True))
        spread = f"{statistics.median(ratios):.3g} ({ratios[0]:.3g} to {ratios[-1]:.3g})"
        print(f"  {peer:13}{statistics.median(theirs):8.1f}   berth's ratio to it {spread}", flush=True)


def daemon_figure(file: str, key: str) -> float:
    pid = json.loads(subprocess.check_output(["berth", "status", "--json"]))["pid"]
    text = Path(f"/proc/{pid}/{file}").read_text()
    return float(text.partition(key)[2].split()[0] if key else text.split()[0])


def first_screen_ms() -> float:
    terminal, its_end = pty.openpty()
    reader = subprocess.Popen(["cat"], stdin=terminal, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    taken = seconds(lambda: subprocess.run(["berth", "queue"], stdout=its_end, stderr=its_end, check=True), 21)
    os.close(its_end)
    reader.wait()
    os.close(terminal)
    return 1000 * taken


def when_idle(queue: Queue) -> None:
    shell(f"{queue.submit} {TRUE}; berth wait; sleep 7")
    before = daemon_figure("schedstat", "")
    time.sleep(10)
    used = (daemon_figure("schedstat", "") - before) / 1e6
    print(f"idle: {daemon_figure('status', 'VmRSS:') / 1024:.1f} MB; {used:.2f} ms of CPU in 10 s, with that question")


def with_jobs_waiting(queue: Queue, count: int) -> None:
    shell("berth submit --gpus 4 -- sleep 86400")
    submit_all(Path(os.environ["BERTH_HOME"]), (from_tests("wire").submit(token, gpus=1) for token in range(count)))
    submitting = shell(repeat(200, f"{queue.submit} {TRUE}")) / 200
    print(
        f"{count} jobs waiting: submit {1000 * submitting:.1f} ms, first screen {first_screen_ms():.1f} ms, "
        f"daemon {daemon_figure('status', 'VmRSS:') / 1024:.0f} MB, restart {shell('berth stop; berth status'):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", action="store_true", help="use this machine's cards, of which there must be four")
    parser.add_argument("--slurm", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--waiting", type=int, nargs="*", default=[10_000], help="lengths of queue to measure")
    options = parser.parse_args()
    if not BERTH.exists() or not shutil.which("tsp"):
        sys.exit("this needs the release build and Debian's task-spooler")
    os.environ["PATH"] = f"{BERTH.parent}:{os.environ['PATH']}"
    os.environ["LC_ALL"] = "C"
    if not options.real:
        os.environ["BERTH_SIMULATE"] = "4"
    optional = {floor: FLOOR.exists(), pueue: shutil.which("pueued"), slurm: options.slurm}
    queues = [berth, task_spooler, *(make for make, is_wanted in optional.items() if is_wanted)]

    # /var/tmp is on a disk, where a sync costs something. Nothing is deleted until the end, since that slows the
    # making of files for whichever queue comes next.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top:

        def fresh() -> Path:
            return Path(tempfile.mkdtemp(dir=top))

        measures = {
            "start latency, ms": start_latency,
            "one submit a job, jobs/s": rate_with(1),
            "the same from four shells at once, jobs/s": rate_with(4),
        }
        results: dict[str, dict[str, list[float]]] = {}
        # They take turns, so that a change in the machine's load hits all. Arrays go first, since Slurm's lab deletes.
        arrays = results.setdefault("array of 10,000, tasks/s", {})
        for _ in range(options.rounds):
            with berth(fresh()) as queue:
                for each in queue, queue._replace(name="xargs"):
                    arrays.setdefault(each.name, []).append(array_rate(each))
        for _ in range(options.rounds):
            for title, measure in measures.items():
                for make in queues:
                    with make(fresh()) as queue:
                        results.setdefault(title, {}).setdefault(queue.name, []).append(measure(queue))
        for title, figures in results.items():
            report(title, figures)
        with berth(fresh()) as queue:
            when_idle(queue)
        for count in options.waiting:
            with berth(fresh()) as queue:
                with_jobs_waiting(queue, count)


if __name__ == "__main__":
    main()
