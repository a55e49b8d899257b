#!/usr/bin/env python3
"""Measures `berth check` and `berth why` on sites of 10,000 and 100,000 nodes, beside Slurm's own parser."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import BERTH

SETTINGS = """ClusterName=large
SlurmctldHost=localhost
GresTypes=gpu
SelectType=select/cons_tres
TaskPlugin=task/cgroup
PrologFlags=Contain
"""


def write_site(folder: Path, nodes: int, per_line: int) -> None:
    """With one node a line, each has its own lines in both files, which is the worst case."""
    slurm, gres = [SETTINGS], []
    for first in range(0, nodes, per_line):
        names = f"n[{first:06}-{first + per_line - 1:06}]" if per_line > 1 else f"n{first:06}"
        model = ("a100", "h100", "l40s")[first // per_line % 3]
        slurm.append(f"NodeName={names} Sockets=2 CoresPerSocket=32 RealMemory=512000 Gres=gpu:{model}:4")
        gres.append(f"NodeName={names} Name=gpu Type={model} File=/dev/nvidia[0-1] Cores=0-31")
        gres.append(f"NodeName={names} Name=gpu Type={model} File=/dev/nvidia[2-3] Cores=32-63")
    slurm.append("PartitionName=all Nodes=ALL Default=YES\n")
    (folder / "slurm.conf").write_text("\n".join(slurm))
    (folder / "gres.conf").write_text("\n".join(gres))
    (folder / "cgroup.conf").write_text("ConstrainDevices=yes\n")
    (folder / "job.sh").write_text("#!/bin/sh\n#SBATCH -N4 --gres=gpu:h100:4\nsrun ./solver\n")


def measure(command: list[str], folder: Path, code: int) -> tuple[float, float]:
    """The least seconds of three runs, and the megabytes."""
    environment = {**os.environ, "SLURM_CONF": str(folder / "slurm.conf")}
    runs = []
    for _ in range(3):
        began = time.perf_counter()
        timed = ["/usr/bin/time", "-q", "-f", "%M", *command]
        result = subprocess.run(timed, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if result.returncode != code:
            raise SystemExit(f"{command}: {result.stderr}")
        runs.append((time.perf_counter() - began, int(result.stderr.split()[-1]) / 1024))
    return min(runs)


def main() -> None:
    commands = {"check": ([str(BERTH), "check", "."], 0), "why": ([str(BERTH), "why", "--site", ".", "--gpus", "8"], 1)}
    print("| Nodes a line | Command | 10,000 nodes | Ratio to `scontrol` | 100,000 nodes | Growth |")
    print("|---|---|---|---|---|---|")
    for per_line in 100, 1:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_site(folder, 10_000, per_line)
            # It only parses slurm.conf. At 100,000 lines that takes it minutes.
            peer, _ = measure(["scontrol", "show", "aliases", "n000000"], folder, 0)
            small = [measure(command, folder, code) for command, code in commands.values()]
            write_site(folder, 100_000, per_line)
            large = [measure(command, folder, code) for command, code in commands.values()]
        for label, (few, few_mb), (many, many_mb) in zip(commands, small, large, strict=True):
            print(
                f"| {per_line} | `{label}` | {few:.2f} s, {few_mb:.0f} MB | {few / peer:.1f} "
                f"| {many:.2f} s, {many_mb:.0f} MB | {many / few:.1f} times |"
            )


if __name__ == "__main__":
    main()
