"""A lab whose process 1 is systemd, with berth installed from a .deb."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, until

LAB = ROOT / "tests/labs/systemd-lab"
SYSTEMD_ROOT = Path(os.environ.get("BERTH_SYSTEMD_ROOT", ROOT / "build/tools/systemd-root"))


def package(pattern, folder="build/package"):
    (path,) = (ROOT / folder).glob(pattern)
    return path


class Box:
    """It sees the folder `top`, where every user may write."""

    def __init__(self, top):
        self.top = top

    def command(self, script, user=None, login=False):
        """A login has a session of logind's, and with it the user's own systemd."""
        words = ["sh", "-ec", f"cd {self.top}; {script}"]
        if login:
            words = ["runuser", "--login", user, "--command", shlex.join(words)]
        elif user:
            words = ["runuser", "--user", user, "--", *words]
        return [LAB, "exec", self.top / "lab", *words]

    def sh(self, script, user=None, login=False, code=0):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 150}
        result = subprocess.run(self.command(script, user, login), check=False, **options)
        assert code is None or result.returncode == code, result
        return result.stdout.strip()

    def json(self, words, **options):
        return json.loads(self.sh(f"berth {words} --json", **options))

    def install(self, deb):
        shutil.copy(deb, self.top / "berth.deb")
        self.sh("dpkg --install berth.deb")

    def start_job(self, name, script, request="--gpus 1", **who):
        """Returns once it runs, with its supervisor's pid in NAME.ran. It goes on to `script` at finish_job."""
        wait = f"echo $PPID >{name}.ran; until [ -e {name}.go ]; do sleep 0.05; done"
        (self.top / f"{name}.sh").write_text(f"#!/bin/sh\n{wait}\n{script}")
        job = self.sh(f"berth submit {request} {name}.sh", **{"user": "alice", **who})
        until((self.top / f"{name}.ran").exists, f"job {job} to start")
        return job

    def finish_job(self, name, job):
        """Returns its record and its output."""
        (self.top / f"{name}.go").touch()
        self.sh(f"berth wait {job}", code=None)
        (record,) = self.json(f"history {job}")
        return record, self.sh(f"berth logs {job}")


@contextmanager
def box(cgroups):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Box(Path(folder))
        made.top.chmod(0o1777)
        try:
            subprocess.run(
                [LAB, "up", made.top / "lab", SYSTEMD_ROOT], env={**os.environ, "LAB_CGROUP": cgroups}, check=True
            )
            shutil.copy(ROOT / "tests/labs/open-gpus", made.top)
            made.sh("install open-gpus /usr/local/bin")
            yield made
        finally:
            subprocess.run([LAB, "down", made.top / "lab"], check=True)
