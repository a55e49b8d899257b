"""What needs a kernel of its own: the memory controller of cgroup v2, and writing to the kernel's log."""

import json
import subprocess

import pytest

from harness import ROOT

SCRIPT = """
export BERTH_HOME=/run/berth
berth status --json
hog() { su alice -c "berth run $1 -- sh -c 'sleep 600 & dd if=/dev/zero of=/dev/null bs=$2 count=1'" 2>/dev/null; }
hog '--mem 64M' 16M
hog '--mem 64M' 128M
hog '' 128M
berth history export
export BERTH_HOME=/run/faults BERTH_SIMULATE=2
mkdir $BERTH_HOME; echo 'kernel_log = "/dev/kmsg"' >$BERTH_HOME/berth.toml
fall() { echo "NVRM: Xid (PCI:0000:0$1:00): 79, GPU has fallen off the bus." >/dev/kmsg; }
fall 1
berth status >/dev/null
fall 2
until [ $(berth gpus | grep -c drained) = 2 ]; do sleep 0.2; done
berth resume 0 2>/dev/null; berth stop 2>/dev/null
berth history export --faults
berth status --json
"""


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("vm")
    (tmp_path / "script").write_text(SCRIPT)
    command = [
        ROOT / "tests/labs/vm-lab",
        ROOT / "build/tools/vmlinuz",
        tmp_path / "script",
        ROOT / "build/release/berth",
    ]
    return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]


def test_xids_are_read_once_from_the_real_log_whether_before_or_after_the_start(said):
    *faults, status = said[4:]
    assert [(each["code"], each["pci"]) for each in faults] == [(79, "0000:01:00.0"), (79, "0000:02:00.0")]
    assert status["free_gpus"] == 1


def test_a_job_over_its_memory_is_killed_and_recorded_so(said):
    status, *records = said[:4]
    assert (status["isolation"], status["limits_memory"]) == ("cgroup2", True)
    assert [(record["user"], record["state"], record["exit_code"]) for record in records] == [
        ("alice", "COMPLETED", 0),
        ("alice", "OUT_OF_MEMORY", 137),
        ("alice", "COMPLETED", 0),
    ]
