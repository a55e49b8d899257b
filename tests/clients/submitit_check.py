#!/usr/bin/env python3
"""Acceptance check: unmodified submitit against whatever sbatch is on PATH.

usage: submitit_check.py WORKDIR      (env PARTITION names a partition, if set)
Needs 2 GPUs, 2 CPUs and a working sacct. Prints one line, exits 0 or 1;
everything else goes to WORKDIR/submitit-*/check.log.
"""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

LIMIT_S = 46
START = time.monotonic()
stage = "start"
jobs = []


def report(n):
    """Runs in the job."""
    import submitit

    env = submitit.JobEnvironment()
    value = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return {
        "square": n * n,
        "gpus": [g for g in value.split(",") if g],
        "id": env.job_id,
        "rank": env.global_rank,
        "local": env.local_rank,
        "tasks": env.num_tasks,
    }


def explode():
    raise ValueError("failing on purpose")


def hold(path):
    """Runs in the job: keeps a file lock for as long as the process lives."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores TERM; skip the KillWait delay
    with open(path, "w") as f:
        fcntl.flock(f, fcntl.LOCK_EX)
        f.write(os.environ.get("CUDA_VISIBLE_DEVICES", "") + "\n")
        f.flush()
        time.sleep(100)


def unlocked(path):
    with open(path) as f:
        try:
            fcntl.flock(f, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def need(ok, why):
    if not ok:
        raise AssertionError(why)


def need_gpus(gpus, count):
    need(
        len(gpus) == len(set(gpus)) == count and not {"-1", "NoDevFiles"} & set(gpus),
        f"asked for {count} GPU(s), task saw {gpus}",
    )


def until(what, test):
    global stage
    stage = what
    while not test():
        time.sleep(0.2)


def need_state(job, wanted):
    def state():
        return job.get_info(mode="force").get("State", "UNKNOWN").split(" ")[0]

    until(
        f"waiting for sacct to show {job.job_id} as {wanted}",
        lambda: state() not in ("UNKNOWN", "PENDING", "RUNNING", "COMPLETING"),
    )
    need(state() == wanted, f"job {job.job_id} ended {state()}, not {wanted}")


def check(work):
    global stage
    import submitit

    def executor(**options):
        ex = submitit.AutoExecutor(folder=work / "jobs", cluster="slurm")  # never fall back to local
        ex.update_parameters(timeout_min=5, cpus_per_task=1, mem_gb=0.25, **options)
        if os.environ.get("PARTITION"):
            ex.update_parameters(slurm_partition=os.environ["PARTITION"])
        return ex

    def keep(job):
        jobs.append(job)
        return job

    stage = "submitting"
    one = executor(gpus_per_node=1)
    single = keep(one.submit(report, 7))
    failing = keep(one.submit(explode))
    array = [keep(j) for j in executor(gpus_per_node=1, slurm_array_parallelism=2).map_array(report, range(3))]
    shared = keep(executor(tasks_per_node=2, gpus_per_node=2).submit(report, 3))
    split = keep(executor(tasks_per_node=2, slurm_gpus_per_task=1).submit(report, 4))

    stage = "single job"
    r = single.result()
    need((r["square"], r["id"], r["tasks"]) == (49, single.job_id, 1), f"wrong result {r}")
    need_gpus(r["gpus"], 1)
    need("Starting with" in (single.stdout() or ""), "srun --output file is missing or empty")

    stage = "failing job"
    need("failing on purpose" in str(failing.exception()), f"wrong exception {failing.exception()}")

    stage = "array"
    for i, job in enumerate(array):
        r = job.result()
        need((r["square"], r["id"]) == (i * i, job.job_id), f"element {i} gave {r}")
        need_gpus(r["gpus"], 1)

    for stage, job, square, count in (("2 tasks sharing 2 GPUs", shared, 9, 2), ("2 tasks, 1 GPU each", split, 16, 1)):
        for rank, r in enumerate(job.results()):
            need((r["square"], r["rank"], r["local"], r["tasks"]) == (square, rank, rank, 2), f"task {rank} gave {r}")
            need_gpus(r["gpus"], count)
            need(job.task(rank).paths.stdout.exists(), f"no %t output file for task {rank}")

    stage = "cancel"
    lock = work / "held"
    running = keep(one.submit(hold, str(lock)))
    waiting = keep(executor(gpus_per_node=1, slurm_dependency=f"afterany:{running.job_id}").submit(report, 0))
    until("waiting for the job to be cancelled to start", lambda: lock.exists() and lock.read_text().endswith("\n"))
    need_gpus([g for g in lock.read_text().strip().split(",") if g], 1)
    need(not unlocked(lock), "the job ended before it was cancelled")
    waiting.cancel()
    running.cancel()
    until("waiting for the cancelled process to die", lambda: unlocked(lock))

    for job in [single, shared, split, *array]:
        need_state(job, "COMPLETED")
    need_state(failing, "FAILED")
    need_state(running, "CANCELLED")
    need_state(waiting, "CANCELLED")
    need(not waiting.paths.result_pickle.exists(), "the job cancelled while pending ran anyway")
    jobs.clear()
    return "single, failure, array of 3, two 2-task jobs, running and pending cancel"


def main():
    if len(sys.argv) != 2:
        print("FAIL submitit: usage: submitit_check.py WORKDIR")
        return 1
    out = os.fdopen(os.dup(1), "w")
    once = threading.Lock()

    def finish(ok, text):
        once.acquire()
        if jobs:
            try:
                subprocess.run(["scancel", *{j.job_id.split("_")[0] for j in jobs}], timeout=3)
            except (OSError, subprocess.TimeoutExpired):
                pass
        text = " ".join(text.split())[:400]
        print(f"{'PASS' if ok else 'FAIL'} submitit: {text} ({time.monotonic() - START:.1f} s)", file=out, flush=True)
        os._exit(0 if ok else 1)

    threading.Timer(LIMIT_S, lambda: finish(False, f"timed out: {stage}")).start()
    try:
        os.makedirs(sys.argv[1], exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix="submitit-", dir=sys.argv[1])).resolve()
        log = os.open(work / "check.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.chdir(work)
        finish(True, check(work))
    except BaseException as e:
        traceback.print_exc()
        finish(False, f"{stage}: {type(e).__name__}: {e}")


if __name__ == "__main__":
    sys.exit(main())
