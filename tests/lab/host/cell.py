"""A Grid Engine lab with berth's hooks."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hosts import Hosts

from harness import ROOT, until

LAB = ROOT / "tests/labs/sge-lab"


class Cell(Hosts):
    """Commands run as alice on the master, unless a call says otherwise."""

    has_systemd = os.environ.get("LAB_SYSTEMD") == "1"

    def __init__(self, top):
        super().__init__(top)
        self.hooks, self.folder = top / "hooks", top / "lab/home/alice"
        self.host = "master"

    def up(self):
        subprocess.run([LAB, "up", self.top / "lab"], check=True)
        own = dict(line.split("=", 1) for line in (self.top / "lab/conf/environment").read_text().splitlines())
        self.variables["PATH"] = f"{self.top}:{own['PATH']}"

    def command(self, *words, host=None, user="alice"):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        place = ["--host", host or self.host, "--user", user]
        return [LAB, "exec", self.top / "lab", *place, "--", "env", *variables, *map(str, words)]

    def admin(self, script, **options):
        return self.run("sh", "-ec", script, user="root", **options).stdout

    def qsub(self, script, *options, **place):
        """Its output goes to JOB.out, or JOB.TASK.out."""
        name = "$JOB_ID.$TASK_ID.out" if "-t" in options else "$JOB_ID.out"
        words = ["qsub", "-terse", "-cwd", "-j", "y", "-o", name, "-v", "PATH", *options]
        return self.run(*words, input=f"#!/bin/sh\n{script}\n", **place).stdout.strip().split(".")[0]

    def output(self, job, ending="done\n"):
        path = self.folder / f"{job}.out"
        until(lambda: path.exists() and path.read_text().endswith(ending), f"the output of job {job}")
        return path.read_text().removesuffix(ending)

    def ended(self, job):
        def records():
            found = self.json("history", job)
            return found if all(each["state"] not in ("RUNNING", "UNKNOWN") for each in found) else []

        return until(records, f"the end of job {job}")

    def set_up(self, *options):
        self.berth("setup", "sge", "--force", "--out", self.hooks, "--host", "node[1-2]:4", *options, user="root")

    def leftovers(self):
        script = "find /run/berth-sge /sys/fs/cgroup -name 'job-*' 2>/dev/null || true"
        return "".join(self.admin(script, host=host) for host in ("node1", "node2"))

    def settle(self):
        self.run("qdel", "-u", "*", user="root", code=None)
        until(lambda: not self.admin("qstat -u '*'") and not self.leftovers(), "the cell to be empty")
        assert self.run("qselect", "-qs", "E", code=None).stdout == ""


@contextmanager
def cell():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Cell(Path(folder))
        try:
            made.up()
            yield made
        finally:
            subprocess.run([LAB, "down", made.top / "lab"], check=False)
