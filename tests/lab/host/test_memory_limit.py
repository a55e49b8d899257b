"""--mem on a kernel whose memory controller is in cgroup v2."""

import json
import subprocess

from harness import ROOT

SCRIPT = """
export BERTH_HOME=/run/berth
berth status --json
hog() { su alice -c "berth run $1 -- sh -c 'sleep 600 & dd if=/dev/zero of=/dev/null bs=$2 count=1'" 2>/dev/null; }
hog '--mem 64M' 16M
hog '--mem 64M' 128M
hog '' 128M
berth history export
"""


def test_a_job_over_its_memory_is_killed_and_recorded_so(tmp_path):
    (tmp_path / "script").write_text(SCRIPT)
    command = [
        ROOT / "tests/labs/vm-lab",
        ROOT / "build/tools/vmlinuz",
        tmp_path / "script",
        ROOT / "build/release/berth",
    ]
    status, *records = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    assert (status["isolation"], status["limits_memory"]) == ("cgroup2", True)
    assert [(record["user"], record["state"], record["exit_code"]) for record in records] == [
        ("alice", "COMPLETED", 0),
        ("alice", "OUT_OF_MEMORY", 137),
        ("alice", "COMPLETED", 0),
    ]
