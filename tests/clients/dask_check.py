#!/usr/bin/env python3
"""Acceptance check: unmodified dask-jobqueue against whatever sbatch is on PATH.

usage: dask_check.py WORKDIR      (env PARTITION names a partition, if set)
Needs 2 GPUs and 2 CPUs. Binds to 127.0.0.1 only; run it in a loopback-only
network namespace. Prints one line, exits 0 or 1; everything else goes to
WORKDIR/dask-*/check.log.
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
clusters = []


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
    return [j.job_id for c in clusters for j in list(c.workers.values()) if j.job_id]


def check(work):
    global stage
    import dask
    from dask_jobqueue import SLURMCluster
    from distributed import Client

    # No pages on the scheduler's HTTP port.
    dask.config.set({"distributed.scheduler.http.routes": [], "temporary-directory": str(work / "tmp")})

    def start(name, gpus, count):
        cluster = SLURMCluster(
            cores=1,
            processes=1,
            memory="500MB",
            walltime="00:05:00",
            death_timeout=20,
            queue=os.environ.get("PARTITION") or None,
            job_name=name,
            job_extra_directives=[f"--gres=gpu:{gpus}"],
            log_directory=str(work / "logs"),
            local_directory=str(work / "tmp"),
            scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        )
        clusters.append(cluster)
        cluster.scale(jobs=count)
        client = Client(cluster, set_as_default=False)
        until(f"waiting for {count} worker(s) with {gpus} GPU(s)", lambda: len(client.nthreads()) == count)
        return cluster, client

    for name, gpus, count in (("dask-1gpu", 1, 2), ("dask-2gpu", 2, 1)):
        stage = f"submitting {name}"
        cluster, client = start(name, gpus, count)
        ids = {job.job_id for job in cluster.workers.values()}
        stage = f"tasks on {name}"
        need(queued(ids) == ids, f"squeue does not list all of {ids}")
        seen = set()
        for worker in client.nthreads():
            results = client.gather(client.map(report, range(6), workers=[worker], pure=False))
            need([r["square"] for r in results] == [n * n for n in range(6)], f"wrong results {results}")
            for r in results:
                need_gpus(r["gpus"], gpus)
                seen.add(r["id"])
        need(seen == ids, f"tasks ran in jobs {seen}, sbatch reported {ids}")
        for i in ids:
            need((work / "logs" / f"{name}-{i}.err").exists(), f"-e with %J did not create {name}-{i}.err")

        # Scaling down would ask workers to leave by themselves and so hide a
        # broken scancel. Job.close() is dask's own scancel call and nothing else.
        lock = work / f"{name}.held"
        busy = client.submit(hold, str(lock), pure=False)
        until("waiting for the task to be cancelled to start", lambda: lock.exists() and lock.read_text() != "")
        need(not unlocked(lock), "the task ended before it was cancelled")
        for key in list(cluster.workers):  # keep no Job reference: cluster.close() asserts they are gone
            cluster.sync(cluster.workers[key].close)
        until("waiting for the cancelled worker to die", lambda: unlocked(lock))
        busy.cancel()
        until("waiting for cancelled jobs to leave squeue", lambda: not queued(ids))
        stage = f"closing {name}"
        client.close()
        cluster.close()
    return "2 one-GPU workers, 1 two-GPU worker, 18 tasks, busy workers cancelled"


def main():
    if len(sys.argv) != 2:
        print("FAIL dask: usage: dask_check.py WORKDIR")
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
        text = " ".join(text.split())[:400]
        print(f"{'PASS' if ok else 'FAIL'} dask: {text} ({time.monotonic() - START:.1f} s)", file=out, flush=True)
        os._exit(0 if ok else 1)

    threading.Timer(LIMIT_S, lambda: finish(False, f"timed out: {stage}")).start()
    try:
        os.makedirs(sys.argv[1], exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix="dask-", dir=sys.argv[1])).resolve()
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
