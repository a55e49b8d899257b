"""submitit checkpoints on its warning signal, requeues itself, and goes on from the checkpoint."""

import os
import sys
import time

import submitit


class Counter:
    def __init__(self):
        self.steps = 0

    def __call__(self):
        while "SLURM_RESTART_COUNT" not in os.environ:
            self.steps += 1
            time.sleep(0.05)
        return self.steps, os.environ["CUDA_VISIBLE_DEVICES"]

    def checkpoint(self):
        return submitit.helpers.DelayedSubmission(self)


executor = submitit.AutoExecutor(folder=sys.argv[1], cluster="slurm")
# submitit counts in minutes, and the queue also in seconds.
executor.update_parameters(
    timeout_min=1, gpus_per_node=1, slurm_signal_delay_s=10, slurm_additional_parameters={"time": "0:20"}
)
job = executor.submit(Counter())
steps, cards = job.result()
assert (steps > 0, cards) == (True, "0")
assert "Requeued job" in job.stdout() + job.stderr()
print("PASS")
