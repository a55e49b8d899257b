"""The queues that bench/local_queue.py compares. Each is started in a folder of its own, with four slots."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from measuring import BERTH, ROOT, seconds

FLOOR = BERTH.with_name("floor")
# As quick as Slurm can be made to start a job.
SLURM_CONF = """Include lab.conf
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName=n1 Port=17001 CPUs=4 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""


class Queue(NamedTuple):
    name: str
    folder: Path
    submit: str  # A program's path follows it.
    wait: str
    jobs: int  # As many as it runs in a few seconds.
    enter: Sequence[str] = ()


def shell(script: str, enter: Sequence[str] = ()) -> float:
    """Returns the seconds that it took."""
    return seconds(lambda: subprocess.run([*enter, "sh", "-ec", script], check=True, stdout=subprocess.DEVNULL))


@contextmanager
def berth(folder: Path) -> Iterator[Queue]:
    os.environ["BERTH_HOME"] = str(folder / "berth")
    shell("berth status")
    try:
        yield Queue("berth", folder, "berth submit --gpus 1 --", "berth wait", 500)
    finally:
        shell("berth cancel --all; berth stop")


@contextmanager
def task_spooler(folder: Path) -> Iterator[Queue]:
    os.environ.update(TS_SOCKET=str(folder / "socket"), TMPDIR=str(folder))
    shell("tsp -S 4")
    try:
        yield Queue("task-spooler", folder, "tsp", "tsp -w", 500)
    finally:
        shell("tsp -K")


@contextmanager
def floor(folder: Path) -> Iterator[Queue]:
    command = f"{FLOOR} {folder}"
    with subprocess.Popen([FLOOR, folder, "--serve"]) as daemon:
        try:
            shell(f"for i in $(seq 50); do ! {command} --wait 2>/dev/null || exit 0; sleep 0.1; done; exit 1")
            yield Queue("floor", folder, command, f"{command} --wait", 500)
        finally:
            daemon.terminate()


@contextmanager
def pueue(folder: Path) -> Iterator[Queue]:
    config = folder / "pueue.yml"
    config.write_text(f"shared:\n  pueue_directory: {folder}\n  runtime_directory: {folder}\n")
    client = f"pueue --config {config}"
    with subprocess.Popen(["pueued", "--config", config], stdout=subprocess.DEVNULL) as daemon:
        try:
            shell(f"for i in $(seq 50); do ! {client} parallel 4 2>/dev/null || exit 0; sleep 0.1; done; exit 1")
            yield Queue("pueue", folder, f"{client} add --", f"{client} wait --quiet", 40)
        finally:
            daemon.terminate()


@contextmanager
def slurm(folder: Path) -> Iterator[Queue]:
    lab, place = str(ROOT / "tests/labs/slurm-lab"), str(folder / "lab")
    (folder / "conf").mkdir()
    (folder / "conf/slurm.conf").write_text(SLURM_CONF)
    (folder / "conf/gres.conf").write_text("Name=gpu File=/dev/nvidia[0-3]\n")
    for each in folder, folder.parent:
        each.chmod(0o755)
    subprocess.run([lab, "up", place, folder / "conf"], env={**os.environ, "LAB_NODES": "n1:4"}, check=True)
    try:
        submit = f"sbatch --gres=gpu:1 --output={folder}/%j.out --wrap"
        yield Queue(
            "Slurm", folder, submit, 'while [ -n "$(squeue -h)" ]; do sleep 0.05; done', 24, [lab, "exec", place, "--"]
        )
    finally:
        subprocess.run([lab, "down", place], check=True)
