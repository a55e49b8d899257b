"""Slurm's cgroup v2 plugin refuses a host that also has v1 hierarchies, so it gets a machine, with its own units."""

import shutil

import pytest
from cluster import NEWER_SLURM
from test_virtual_machine import run_in_machine

from harness import ROOT, cards_in, opened, remembered

# The cards are virtual consoles, which really open. The last job runs nothing, so its watcher stays.
SCRIPT = r"""
exec 3>&1 >/dev/console 2>&1
set -e
trap 'journalctl --quiet --lines 30 -u "slurm*"' EXIT
# Slurm resolves names with AI_ADDRCONFIG, which 127.0.0.1 alone does not satisfy.
hostname n1; echo '192.0.2.1 n1' >/etc/hosts; busybox ip address add 192.0.2.1/32 dev lo
bash -c '. /bin/fake-gpus.sh; fake_driver 3'
for card in 0 1 2; do mknod -m 666 /dev/nvidia$card c 4 2$card; done
cd /etc/slurm
cat >slurm.conf <<END
ClusterName=vm
SlurmctldHost=n1
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SchedulerParameters=batch_sched_delay=0
MessageTimeout=100
MpiDefault=none
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SlurmdParameters=config_overrides
NodeName=n1 CPUs=2 Gres=gpu:a:1,gpu:b:2
PartitionName=all Nodes=ALL Default=YES
END
printf '%s\n' 'Name=gpu Type=a File=/dev/nvidia2' 'Name=gpu Type=b File=/dev/nvidia[0-1]' >gres.conf
printf '%s\n' CgroupPlugin=cgroup/v2 ConstrainDevices=yes SystemdTimeout=60000 >cgroup.conf
berth setup slurm --out /etc/slurm/berth
echo 'Include /etc/slurm/berth/hooks.conf' >>slurm.conf
systemctl start dbus munge slurmctld slurmd
cd /tmp
as_json() { echo "[\"$(tr '\n' ' ')\"]" >&3; }
# The TaskProlog waits only seconds for the watcher, which a busy emulator may outlast.
job='open-gpus; until grep -qs "cgroup.*step.:.0" /var/lib/berth/spool/open/$SLURM_JOB_ID@*; do sleep 0.2; done'
runuser -u alice -- salloc --gres=gpu:a:1,gpu:b:1 srun --gres=gpu:b:1 sh -c "$job" | as_json
runuser -u alice -- srun --gres=gpu:a:1,gpu:b:1 sh -c "$job" | as_json
runuser -u alice -- salloc --no-shell --gres=gpu:1
until watcher=$(grep -l berth-watch /proc/[0-9]*/comm); do sleep 0.2; done
until grep -q slurmstepd.scope ${watcher%comm}cgroup; do sleep 0.2; done
as_json <${watcher%comm}cgroup
berth history export >&3
trap - EXIT
"""


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    files = [ROOT / "build/portable/berth", ROOT / "tests/labs/fake-gpus.sh", ROOT / "tests/labs/open-gpus"]
    return run_in_machine(
        tmp_path_factory.mktemp("vm"), SCRIPT, *files, shutil.which("busybox"), LAB_ROOT=str(NEWER_SLURM)
    )


def test_a_job_is_confined_and_recorded_with_the_cards_that_it_could_open(said):
    (step,), (whole,), (watchers_cgroup,), *records = said
    assert (len(opened(step)), len(opened(whole))) == (1, 2)
    assert opened(step) < remembered(records[0])
    assert remembered(records[1]) == opened(whole)
    assert [cards_in(each["steps"][0]["gpus"]) for each in records[:2]] == [opened(step), opened(whole)]
    assert [(each["user"], len(each["gpus"]), each["isolation"]) for each in records] == [
        ("alice", 2, "cgroup"),
        ("alice", 2, "cgroup"),
        ("alice", 1, None),
    ]
    assert "slurmd.service" not in watchers_cgroup
