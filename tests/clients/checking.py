"""What the clients' checks share. Each drives an unmodified client against whatever sbatch is on PATH.

usage: CLIENT_check.py WORKDIR

A check needs 2 GPUs and 2 CPUs, and takes a partition from PARTITION. It binds only to 127.0.0.1. It prints one line
and exits with 0 or 1; all else goes to WORKDIR/CLIENT-*/check.log.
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
from contextlib import suppress
from pathlib import Path

LIMIT_S = 46
stages = ["start"]


def visible_gpus():
    return [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]


def report(n):
    """Runs in the job."""
    time.sleep(0.05)
    return {"square": n * n, "gpus": visible_gpus(), "id": os.environ.get("SLURM_JOB_ID")}


def hold(path):
    """Runs in the job: names its GPUs in a file, which stays locked for as long as the process lives."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, which would cost the wait for KILL.
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(*visible_gpus(), file=file, flush=True)
        time.sleep(100)


def unlocked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def stage(what):
    stages.append(what)


def until(what, test):
    stage(what)
    while not test():
        time.sleep(0.2)


def until_held(path):
    """Returns the GPUs of the job that runs hold()."""
    until("waiting for the task to be cancelled to start", lambda: path.exists() and path.read_text().endswith("\n"))
    assert not unlocked(path), "the task ended before it was cancelled"
    return path.read_text().split()


def need_gpus(gpus, count):
    assert len(gpus) == len(set(gpus)) == count, f"asked for {count} GPU(s), and the task saw {gpus}"
    assert not {"-1", "NoDevFiles"} & set(gpus), gpus


def queued(ids):
    return set(subprocess.check_output(["squeue", "-h", "-o", "%i"], text=True).split()) & set(ids)


def run(client, check, job_ids, clear_up=lambda: None):
    """Runs check(folder), which returns what it has shown, and exits. After a failure, job_ids() are cancelled."""
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    began, out, once = time.monotonic(), os.fdopen(os.dup(1), "w"), threading.Lock()

    def finish(ok, text):
        once.acquire()
        if not ok and (ids := job_ids()):
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["scancel", *ids], timeout=3)
        clear_up()
        text = " ".join(text.split())[:400]
        print(f"{'PASS' if ok else 'FAIL'} {client}: {text} ({time.monotonic() - began:.1f} s)", file=out, flush=True)
        os._exit(0 if ok else 1)

    threading.Timer(LIMIT_S, lambda: finish(False, f"timed out: {stages[-1]}")).start()
    try:
        # The jobs import this file too.
        os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
        os.makedirs(sys.argv[1], exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=f"{client}-", dir=sys.argv[1])).resolve()
        log = os.open(work / "check.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.chdir(work)
        finish(True, check(work))
    except BaseException as error:
        traceback.print_exc()
        finish(False, f"{stages[-1]}: {type(error).__name__}: {error}")
