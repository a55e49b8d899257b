"""submitit checkpoints when an ordinary job takes its card, and goes on from the checkpoint afterwards."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import submitit


class Counter:
    def __init__(self):
        self.steps = 0

    def __call__(self):
        while "SLURM_RESTART_COUNT" not in os.environ:
            self.steps += 1
            Path("counting").touch()
            time.sleep(0.05)
        return self.steps

    def checkpoint(self):
        return submitit.helpers.DelayedSubmission(self)


os.chdir(sys.argv[1])
executor = submitit.AutoExecutor(folder="logs", cluster="slurm")
executor.update_parameters(timeout_min=60, gpus_per_node=4)
job = executor.submit(Counter())
while not Path("counting").exists():
    assert not job.done(), job.stderr()
    time.sleep(0.2)
subprocess.run(["berth", "run", "--gpus", "1", "--", "true"], check=True)
assert job.result() > 0
attempts = json.loads(subprocess.check_output(["berth", "history", "--json", job.job_id]))
assert attempts[0]["state"] == "PREEMPTED", attempts
print("PASS")
