"""These tests run as root inside tests/labs/gpu-lab, once for each version of cgroups."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import ROOT, User, assert_no_sanitizer_report, program


class Machine:
    """root, alice and bob, who share one BERTH_HOME unless a test says otherwise."""

    def __init__(self, top, binary):
        self.top, self.home = top, top / "home"
        self.isolation = f"cgroup{os.environ.get('LAB_CGROUP', '2')}"
        (top / "reports").mkdir()
        (top / "reports").chmod(0o1777)
        self.root, self.alice, self.bob = (self.add(name, binary) for name in ("root", "alice", "bob"))

    def add(self, name, binary):
        (self.top / name).mkdir()
        shutil.chown(self.top / name, name, name)
        return User(self.top / name, self.home, self.top / "reports", name=name, binary=binary)

    def without_berth_home(self):
        for user in self.root, self.alice, self.bob:
            del user.env["BERTH_HOME"]

    @staticmethod
    def cgroups():
        return sorted(str(path) for path in Path("/sys/fs/cgroup").rglob("*") if path.is_dir())

    @staticmethod
    @contextmanager
    def mounted(*arguments):
        subprocess.run(["mount", *arguments], check=True)
        try:
            yield
        finally:
            subprocess.run(["umount", "--lazy", arguments[-1]], check=True)


@pytest.fixture(scope="session")
def binary():
    """A copy that every user can reach, with open-gpus beside it."""
    if socket.gethostname() != "box" or os.getpid() > 10000 or not Path("/run/home/alice").exists():
        pytest.exit("run these inside tests/labs/gpu-lab")
    Path("/run/bin").mkdir()
    shutil.copy(ROOT / "tests/labs/open-gpus", "/run/bin")
    return Path(shutil.copy(program(), "/run/bin/berth"))


@pytest.fixture
def machine(binary):
    with tempfile.TemporaryDirectory(dir="/run") as name:
        os.chmod(name, 0o755)
        machine = Machine(Path(name), binary)
        yield machine
        for user in machine.root, machine.alice, machine.bob:
            if user is machine.root or "BERTH_HOME" not in user.env:
                user.clear_up()
        assert_no_sanitizer_report(machine.top / "reports")


@pytest.fixture
def service(machine):
    """The machine, with root's daemon running."""
    assert machine.root.json("status")["isolation"] == machine.isolation
    return machine
