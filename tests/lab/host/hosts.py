"""What the labs of several hosts have in common."""

import json
import shutil
import subprocess

from harness import ROOT, program


def furnish(top):
    """Opens a folder to every user, and puts berth and open-gpus in it."""
    top.chmod(0o755)
    shutil.copy(program(), top)
    shutil.copy(ROOT / "tests/labs/open-gpus", top)


class Hosts:
    """Every host sees the folder `top`. A subclass has `command`, which gives the words that run something on one."""

    env = None

    def __init__(self, top):
        self.top = top
        furnish(top)
        self.variables = {"PATH": f"{top}:/usr/sbin:/usr/bin:/sbin:/bin", "BERTH_HOME": f"{top}/home"}

    def run(self, *words, code=0, input="", timeout=120, **place):
        options = {"cwd": self.top, "env": self.env, "input": input, "capture_output": True, "text": True}
        result = subprocess.run(self.command(*words, **place), timeout=timeout, check=False, **options)
        assert code is None or result.returncode == code, (result.returncode, result.stderr, result.stdout)
        return result

    def berth(self, *words, **options):
        return self.run("berth", *words, **options)

    def json(self, *words, **options):
        return json.loads(self.berth(*words, "--json", **options).stdout)

    def submit(self, *words, **options):
        return self.berth("submit", *words, **options).stdout.strip()
