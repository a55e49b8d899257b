#!/usr/bin/env python3
"""Acceptance check: unmodified Parsl against whatever sbatch is on PATH.

usage: parsl_check.py WORKDIR      (env PARTITION names a partition, if set)
Needs 2 GPUs and 2 CPUs. Binds to 127.0.0.1 only; run it in a loopback-only
network namespace. Prints one line, exits 0 or 1; everything else goes to
WORKDIR/parsl-*/check.log.
"""

import fcntl
import os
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
providers = []
executors = []


def report(n):
    """Runs in the job."""
    import os
    import time

    time.sleep(0.05)
    value = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return {"square": n * n, "gpus": [g for g in value.split(",") if g], "id": os.environ.get("SLURM_JOB_ID")}


def hold(path):
    """Runs in the job: keeps a file lock for as long as the process lives."""
    import fcntl
    import time

    with open(path, "w") as f:
        fcntl.flock(f, fcntl.LOCK_EX)
        f.write("held\n")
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


def queued(ids):
    listing = subprocess.run(["squeue", "-h", "-o", "%i"], capture_output=True, text=True, check=True)
    return set(listing.stdout.split()) & set(ids)


def job_ids():
    return [i for p in providers for i in list(p.resources)]


def check(work):
    global stage
    # Parsl starts its helper programs by name; they sit beside this interpreter.
    os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
    import parsl
    from parsl.executors import HighThroughputExecutor
    from parsl.jobs.states import JobState
    from parsl.launchers import SrunLauncher
    from parsl.providers import SlurmProvider

    rounds = (("srun", 1, {"gres": "gpu:1", "launcher": SrunLauncher()}), ("plain", 2, {"gpus_per_node": 2}))
    for label, gpus, options in rounds:
        stage = f"submitting {label}"
        # Parsl defaults to --exclusive, for which Slurm grants every GPU of the node.
        provider = SlurmProvider(
            partition=os.environ.get("PARTITION") or None,
            walltime="00:05:00",
            cores_per_node=1,
            mem_per_node=1,
            init_blocks=1,
            max_blocks=1,
            exclusive=False,
            **options,
        )
        providers.append(provider)
        executor = HighThroughputExecutor(
            label=label, address="127.0.0.1", provider=provider, max_workers_per_node=1, encrypted=False
        )
        executors.append(executor)
        config = parsl.Config(
            executors=[executor], run_dir=str(work / label), usage_tracking=0, strategy="none", strategy_period=0.5
        )
        dfk = parsl.DataFlowKernel(config)
        try:
            app = parsl.python_app(report, data_flow_kernel=dfk)
            stage = f"tasks on {label}"
            results = [f.result() for f in [app(n) for n in range(6)]]
            ids = list(provider.resources)
            need([r["square"] for r in results] == [n * n for n in range(6)], f"wrong results {results}")
            for r in results:
                need_gpus(r["gpus"], gpus)
                need([r["id"]] == ids, f"task ran in job {r['id']}, sbatch reported {ids}")

            def running():  # Parsl's own sacct (or squeue) call and parser
                state = provider.status(ids)[0].state
                need(state in (JobState.PENDING, JobState.RUNNING), f"Parsl reads the live job as {state}")
                return state == JobState.RUNNING

            until("waiting for Parsl to read the job as RUNNING", running)

            lock = work / f"{label}.held"
            parsl.python_app(hold, data_flow_kernel=dfk)(str(lock))
            until("waiting for the task to be cancelled to start", lambda: lock.exists() and lock.read_text() != "")
            need(not unlocked(lock), "the task ended before it was cancelled")
            need(provider.cancel(ids) == [True], "scancel did not exit 0")
            until("waiting for the cancelled worker to die", lambda: unlocked(lock))
            until("waiting for the cancelled job to leave squeue", lambda: not queued(ids))
        finally:
            dfk.cleanup()
    return "1-GPU block through srun, 2-GPU block without srun, 12 tasks, status read, busy blocks cancelled"


def main():
    if len(sys.argv) != 2:
        print("FAIL parsl: usage: parsl_check.py WORKDIR")
        return 1
    out = os.fdopen(os.dup(1), "w")
    once = threading.Lock()

    def finish(ok, text):
        once.acquire()
        ids = job_ids()
        if ids and not ok:
            try:
                subprocess.run(["scancel", *ids], timeout=3)
            except (OSError, subprocess.TimeoutExpired):
                pass
        for executor in executors:  # after a timeout, do not leave our interchange behind
            child = getattr(executor, "interchange_proc", None)
            if child is not None and child.poll() is None:
                child.kill()
        text = " ".join(text.split())[:400]
        print(f"{'PASS' if ok else 'FAIL'} parsl: {text} ({time.monotonic() - START:.1f} s)", file=out, flush=True)
        os._exit(0 if ok else 1)

    threading.Timer(LIMIT_S, lambda: finish(False, f"timed out: {stage}")).start()
    try:
        os.makedirs(sys.argv[1], exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix="parsl-", dir=sys.argv[1])).resolve()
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
