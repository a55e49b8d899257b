#!/usr/bin/python3
"""Measures what berth's TaskProlog adds to a step, on a real Slurm in tests/labs/slurm-lab. It needs root."""

import os
import statistics
import sys

from measuring import BERTH, ROOT, from_tests

os.environ["BERTH_UNDER_TEST"] = str(BERTH)
sys.path.append(str(ROOT / "tests/lab/host"))
labs = from_tests("cluster")

STEPS = 100
# Every other step runs a TaskProlog that does nothing. The time is from the hook's start to the task's.
HOOK = """#!/bin/bash
echo export BEGAN=$EPOCHREALTIME
if ((SLURM_STEP_ID % 2)); then exec {}; fi
"""
SCRIPT = f"for step in $(seq {2 * STEPS}); do srun --gres=gpu:1 bash -c 'echo $BEGAN $EPOCHREALTIME'; done"


def main() -> None:
    with labs.cluster() as lab:
        hook = lab.top / "timed-hook"
        hook.write_text(HOOK.format(lab.top / "berth-slurm/task-prolog"))
        hook.chmod(0o755)
        hooks = (lab.top / "berth-slurm/hooks.conf").read_text().replace("berth-slurm/task-prolog", hook.name)
        lab.up({"extra.conf": hooks}, LAB_NODES="n1:8")
        job = lab.batch("--gres=gpu:8", "--wait", script=SCRIPT, user="nobody")
        times = [float(line.split()[1]) - float(line.split()[0]) for line in lab.output(job).splitlines()]
        seen = sum(step["gpus"] is not None for step in lab.json("history", job)[0]["steps"])
    without, with_berth = (1000 * statistics.median(times[first::2]) for first in (0, 1))
    print(f"{with_berth:.1f} ms with the hook, {without:.1f} ms without: {with_berth / without:.2f} times as long")
    print(f"the slowest tenth took over {1000 * statistics.quantiles(times[1::2], n=10)[-1]:.1f} ms")
    print(f"{seen} of {STEPS} steps were seen")


if __name__ == "__main__":
    main()
