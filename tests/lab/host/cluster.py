"""A Slurm lab with berth's hooks."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hosts import Hosts

from harness import ROOT, until

LAB = ROOT / "tests/labs/slurm-lab"
# Debian 13's Slurm 24.11, which scripts/test unpacks, unless LAB_ROOT names another.
NEWER_SLURM = Path(os.environ.get("LAB_ROOT") or ROOT / "build/tools/slurm-root")
OWN_SETTINGS = """Include lab.conf
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
AuthInfo=cred_expire=5
MinJobAge=10
PartitionName=all Nodes=ALL Default=YES
"""


class Cluster(Hosts):
    """Its folder `top` also has berth's home, and what `berth setup slurm` wrote."""

    def __init__(self, top):
        super().__init__(top)
        self.env = {**self.variables, "HOME": str(top)}

    def setup(self, *cards):
        command = [self.top / "berth", "setup", "slurm", "--force", "--out", self.top / "berth-slurm", *cards]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def up(self, files, **variables):
        shutil.rmtree(self.top / "conf", ignore_errors=True)
        (self.top / "conf").mkdir()
        for name, text in files.items():
            (self.top / "conf" / name).write_text(text)
        subprocess.run([LAB, "up", self.top / "lab", self.top / "conf"], env={**os.environ, **variables}, check=True)

    def down(self):
        if (self.top / "lab").exists():
            subprocess.run([LAB, "down", self.top / "lab"], check=False)

    def command(self, *words, node=None):
        return [LAB, "exec", self.top / "lab", *([node] if node else []), "--", *map(str, words)]

    def batch(self, *options, script="open-gpus", user="root", variables=()):
        """Submits a script with sbatch. Its output is `self.output(job)`."""
        (self.top / "out").mkdir(exist_ok=True)
        (self.top / "out").chmod(0o1777)
        sbatch = ["sbatch", "--parsable", f"--output={self.top}/out/%j", *options, "--wrap", script]
        return self.run(
            "runuser", "-u", user, "--", "env", f"PATH={self.env['PATH']}", *variables, *sbatch
        ).stdout.strip()

    def output(self, job):
        path = self.top / "out" / job
        return path.read_text() if path.exists() else ""

    def started(self, job):
        return until(lambda: self.json("history", job), f"the Prolog of job {job}")[-1]

    def settled(self, job):
        """Its records, once Slurm has named how each ended."""

        def records():
            self.berth("history", "sync")
            found = self.json("history", job)
            return found if all(each["name"] and each["state"] not in ("RUNNING", "UNKNOWN") for each in found) else []

        return until(records, f"the end of job {job}")


@contextmanager
def cluster():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Cluster(Path(folder))
        made.setup()
        try:
            yield made
        finally:
            made.down()
