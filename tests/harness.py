"""Drives the real berth program as a user would."""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from waiting import OWNER_TAG, Wait

# The tests import these from here, with the rest of the harness.
from waiting import PATIENCE as PATIENCE
from waiting import process_ids as process_ids
from waiting import stat_fields as stat_fields
from waiting import until as until

ROOT = Path(__file__).resolve().parent.parent


def program():
    return Path(os.environ.get("BERTH_UNDER_TEST", ROOT / "build/dev/berth")).resolve()


def double(name):
    """A test library that can be loaded into the program under test."""
    return Path(os.environ.get("BERTH_DOUBLES", ROOT / "build/dev/doubles")) / name


def alive(pid):
    return stat_fields(pid)[0] not in "ZX"


def parent_of(pid):
    return int(stat_fields(pid)[1])


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    until(lambda: not alive(pid), f"process {pid} to die")


def after(gate, then="true"):
    """A command that runs until the file `gate` exists."""
    return ["sh", "-c", f"until [ -e {gate} ]; do sleep 0.02; done; {then}"]


def uuids(record):
    return [gpu["uuid"] for gpu in record["gpus"]]


class Card(NamedTuple):
    host: str
    minor: int
    uuid: str


def cards_in(gpus):
    """From a list of berth's JSON."""
    return {Card(gpu["host"], gpu["minor"], gpu["uuid"]) for gpu in gpus}


def remembered(record):
    return cards_in(record["gpus"])


def opened(text):
    """From the lines that tests/labs/open-gpus printed, among any others."""
    return {Card(host, int(minor), uuid) for host, minor, uuid in re.findall(r"(\S+) (\d+) (GPU-\S+)", text)}


class User:
    """Somebody with a working folder, an environment and maybe another identity."""

    def __init__(self, folder, home, reports, *, name=None, groups=None, binary=None, **variables):
        self.folder, self.home, self.binary = Path(folder), home, binary or program()
        self.identity = {"user": name, "group": name, "extra_groups": groups or []} if name else {}
        self.env = {
            "PATH": f"{self.binary.parent}:/usr/bin:/bin",
            "HOME": str(folder),
            # Where Slurm's client is installed, berth may have it look for a cluster. It then asks no name server.
            "RES_OPTIONS": "attempts:0",
            "ASAN_OPTIONS": f"log_path={reports}/asan",
            # The tag goes here because this is one of the few variables that berth passes on to its daemon.
            "UBSAN_OPTIONS": f"log_path={reports}/{OWNER_TAG}-ubsan",
            **({"BERTH_HOME": str(home)} if home else {}),
            **variables,
        }

    def start(self, *args, env=None, **options):
        pipe = subprocess.PIPE
        options = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe, "cwd": self.folder, **options}
        variables = {key: value for key, value in {**self.env, **(env or {})}.items() if value is not None}
        command = [self.binary, *map(str, args)]
        return subprocess.Popen(command, env=variables, text=True, errors="replace", **self.identity, **options)

    def __call__(self, *args, code=0, input=None, **options):
        """Runs berth, and insists on that exit code unless it is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return finish(self.start(*args, **options), code, input)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def submit(self, *args, **options):
        output = self("submit", *args, **options).stdout
        assert output.strip().isdigit()
        return output.strip()

    def sh(self, script, *request, **options):
        """Runs a shell script as an attached job, and returns its output."""
        return self("run", *request, "--", "sh", "-c", script, **options).stdout

    def record(self, job):
        (record,) = self.json("history", job)
        return record

    def ended(self, job):
        self("wait", job, code=None)
        return self.record(job)

    def queue(self):
        return {row["job"]: row["reason"] or row["state"] for row in self.json("queue")}

    def daemon(self):
        return self.json("status")["pid"]

    def write(self, name, text=""):
        path = self.folder / name
        path.write_text(text)
        return path

    def read(self, name):
        """The text of a file that a job writes, once it has a whole line."""
        path = self.folder / name
        until(lambda: path.exists() and path.read_text().endswith("\n"), f"a whole line in {name}")
        return path.read_text().strip()

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "berth.toml").write_text(text)

    def clear_up(self):
        if self("queue", code=None).returncode == 0:
            jobs = {row["job"].partition("_")[0] for row in self.json("queue")}
            if jobs:
                self("cancel", *jobs)
                self("wait", *jobs, code=None)
        self("stop", code=None)


def output_of(process, input):
    # Once communicate() has timed out it sends no more input, so a call with input gets all of its time at once.
    wait, timeout = Wait(), Wait.LOOK_EVERY if input is None else PATIENCE
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(input, timeout=timeout)
        if reason := wait.reason_to_give_up():
            process.kill()
            raise AssertionError(f"gave up waiting for the end of {process.args}: {reason}")


def finish(process, code=0, input=None):
    out, err = output_of(process, input)
    result = subprocess.CompletedProcess(process.args, process.returncode, out, err)
    assert code is None or result.returncode == code, result
    return result


def own_daemon(berth):
    """A daemon that is the test's child, since some systems let a process trace only its descendants."""
    berth("stop")
    daemon = berth.start("serve")
    daemon.stderr.readline()
    return daemon


def assert_no_sanitizer_report(reports):
    assert [path.read_text() for path in Path(reports).glob("*san.*")] == []


class Terminal:
    """berth on a real pseudo-terminal, which is its controlling one."""

    def __init__(self, user, *args, rows=24, columns=80):
        self.master, self.slave = pty.openpty()
        self.unread = ""
        self.resize(rows, columns)
        self.modes_before = termios.tcgetattr(self.slave)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        env = {"SHELL": "/bin/bash", "TERM": "xterm"}
        self.process = user.start(*args, env=env, start_new_session=True, preexec_fn=take_terminal, **streams)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what was shown before that text."""
        wait = Wait()
        while text not in self.unread:
            reason = wait.reason_to_give_up()
            if self.process.poll() is not None:
                reason = f"berth has ended with {self.process.returncode}"
            if select.select([self.master], [], [], Wait.LOOK_EVERY)[0]:
                self.unread += os.read(self.master, 65536).decode(errors="replace")
                if not wait.is_overdue():
                    continue
            assert not reason, f"gave up waiting for {text!r} after {self.unread!r}: {reason}"
        before, _, self.unread = self.unread.partition(text)
        return before

    def ask(self, command):
        """The output of a shell command."""
        self.type(f"printf '<%s>' begin; {command}; printf '<%s>' end\n")
        self.expect("<begin>")
        return self.expect("<end>").replace("\r", "").strip()

    def hang_up(self):
        os.close(self.slave)
        os.close(self.master)


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class FakeNvml:
    """The test library in a folder of its own. See tests/doubles/fake_nvml.cpp for its lines."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        shutil.copy(double("libnvidia-ml.so.1"), self.folder)

    def say(self, *lines):
        (self.folder / "cards").write_text("".join(f"{line}\n" for line in lines))


class FakeCuda:
    """The test library in a folder of its own. See tests/doubles/fake_cuda.cpp for its faults."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        shutil.copy(double("libcuda.so.1"), self.folder)
        (self.folder / "kernels").touch()
        (self.folder / "kernels").chmod(0o666)
        self.env = {"LD_LIBRARY_PATH": str(self.folder)}

    def plant(self, *lines):
        (self.folder / "faults").write_text("".join(f"{line}\n" for line in lines))

    def kernels(self):
        """The job and the card's UUID, for each kernel that has run."""
        return [tuple(line.split()) for line in (self.folder / "kernels").read_text().splitlines()]
