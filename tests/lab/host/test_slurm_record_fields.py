"""What slurmd tells its hooks of a job, besides its cards, reaches the record."""

import pytest
from cluster import OWN_SETTINGS, cluster

pytestmark = pytest.mark.each_slurm

SETTINGS = f"""{OWN_SETTINGS}SelectType=select/cons_tres
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
NodeName=one Port=17001 CPUs=2 Gres=gpu:2
PartitionName=short Nodes=one
"""


def test_a_record_says_where_the_job_ran_and_for_whom():
    with cluster() as lab:
        files = {
            "slurm.conf": f"{SETTINGS}Include {lab.top}/berth-slurm/hooks.conf\n",
            "gres.conf": "NodeName=one Name=gpu File=/dev/nvidia[0-1]\n",
        }
        lab.up(files, LAB_NODES="one:2")
        (record,) = lab.settled(lab.batch("--gres=gpu:1", "--partition=short", "--account=physics"))
        assert record["state"] == "COMPLETED"
        assert record["partition"] == "short"
        assert record["account"] == "physics"
