"""What needs a kernel of its own: the memory controller of cgroup v2, writing to the kernel's log, and NFS."""

import json
import os
import subprocess

import pytest
from box import SYSTEMD_ROOT, package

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

# In the order of their dependencies.
NFS_MODULES = "sunrpc grace lockd nfs_acl auth_rpcgss nfsd netfs fscache nfs dns_resolver nfsv4"

# The server's tables are filled here, in place of mountd. The export is writable, and squashes root.
NFS_HOME = rf"""
for module in {NFS_MODULES}; do insmod /bin/$module.ko*; done
ip link set lo up
mkdir -p /var/lib/nfs/v4recovery /export /home; mkdir -m 1777 /var/tmp
mount -t tmpfs -o mode=755 export /export
mkdir -m 700 /export/alice; chown alice /export/alice
mount -t nfsd nfsd /proc/fs/nfsd
cd /proc/fs/nfsd; echo -3 >versions; echo tcp 2049 >portlist; echo 2 >threads; echo Y >v4_end_grace
cd /proc/net/rpc; never=2147483647
echo "nfsd 127.0.0.1 $never lab" >auth.unix.ip/channel
echo "lab /export $never $((0x2414)) 65534 65534 0" >nfsd.export/channel
echo "lab 1 \x00000000 $never /export" >nfsd.fh/channel
mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /home
cd /tmp
"""

# Job 3 waits for the folder's lock, which job 2 holds while it waits for the server. No signal breaks the first wait.
ON_NFS = """
alice() { su alice -c "export HOME=/home/alice; cd; $1"; }
as_json() { echo "[\\"$(head -n 1)\\"]"; }
export BERTH_SIMULATE=2
alice 'BERTH_HOME=~/queue berth queue 2>&1' | as_json
alice 'berth status --json'
export BERTH_HOME=/run/berth
berth status >/dev/null
ls /home/alice 2>&1 | grep ^ls | as_json
alice 'printf "#!/bin/sh\\npwd\\n" >job.sh; berth submit -G1 --output out job.sh; berth wait' >/dev/null
alice 'berth logs 1' | as_json
alice 'for job in 2 3; do berth submit --hold -G1 --output out$job -- true; done' >/dev/null
ip link set lo down
berth release 2; until grep -qs nfs4_do_open /proc/*/stack; do sleep 0.2; done
berth release 3; until [ $(grep -ls path_openat /proc/*/stack | wc -l) = 2 ]; do sleep 0.2; done
berth cancel 3
berth why --json 3
berth status --json
berth cancel 2; berth wait 2 3 2>/dev/null
berth history export
ip link set lo up
"""


# The first job outgrows its limit only after a reload and a restart, and the second is the new daemon's.
UNDER_SYSTEMD = """
dpkg --install /bin/berth*.deb >/dev/null
systemctl start berth.socket berth.service
hog="until [ -e /tmp/go ]; do sleep 0.2; done; dd if=/dev/zero of=/dev/null bs=128M count=1"
runuser -u alice -- berth submit --mem 64M -- sh -c "touch /tmp/ran; $hog" >/dev/null
until [ -e /tmp/ran ]; do sleep 0.2; done
systemctl daemon-reload; systemctl restart berth
runuser -u alice -- berth submit --mem 64M -- sh -c "$hog" >/dev/null
berth status --json
touch /tmp/go; berth wait 1 2 2>/dev/null
berth history export
"""


def run_in_machine(folder, script, *files, **variables):
    """What the script printed, which is a JSON value on each line."""
    (folder / "script").write_text(script)
    lab = [ROOT / "tests/labs/vm-lab", ROOT / "build/tools/vmlinuz", folder / "script", *files]
    output = subprocess.check_output(lab, text=True, env={**os.environ, **variables})
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    return run_in_machine(tmp_path_factory.mktemp("vm"), SCRIPT, ROOT / "build/portable/berth")


@pytest.fixture(scope="module")
def on_nfs(tmp_path_factory):
    modules = [path for name in NFS_MODULES.split() for path in (ROOT / "build/tools/modules").glob(f"{name}.ko*")]
    if not modules:
        pytest.skip("this distribution keeps the kernel's modules in another package")
    return run_in_machine(tmp_path_factory.mktemp("vm"), NFS_HOME + ON_NFS, ROOT / "build/portable/berth", *modules)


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


def test_under_systemd_memory_stays_limited_through_a_reload_and_a_restart(tmp_path):
    status, *records = run_in_machine(tmp_path, UNDER_SYSTEMD, package("*.deb"), LAB_ROOT=str(SYSTEMD_ROOT))
    assert (status["isolation"], status["limits_memory"]) == ("cgroup2", True)
    assert [record["state"] for record in records] == ["OUT_OF_MEMORY", "OUT_OF_MEMORY"]


def test_a_queue_is_never_kept_on_nfs(on_nfs):
    (refusal,), status = on_nfs[:2]
    assert "/home/alice/queue is on a network file system" in refusal
    assert status["home"] == "/var/tmp/berth-simulated-1000"


def test_roots_queue_runs_a_job_in_a_home_that_root_cannot_read(on_nfs):
    (roots_try,), (output,) = on_nfs[2:4]
    assert "Permission denied" in roots_try
    assert output == "/home/alice"


def test_a_job_that_no_signal_can_end_keeps_its_card_and_why_says_so(on_nfs):
    answer, status, *records = on_nfs[4:]
    assert (answer["verdict"], status["free_gpus"]) == ("running", 0)
    assert "cancelled by root" in answer["notes"][0]
    assert "waits in the kernel" in answer["notes"][1]
    assert [record["state"] for record in records] == ["COMPLETED", "CANCELLED", "CANCELLED"]
