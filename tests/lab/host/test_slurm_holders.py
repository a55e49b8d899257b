"""What `scontrol show job` prints of a job's own texts is not taken for Slurm's word."""

import pytest
from cluster import cluster

from harness import until

pytestmark = pytest.mark.each_slurm
NODE_LINE = "     Nodes=n2 CPU_IDs=0 Mem=0 GRES=gpu:2(IDX:0-1)"


@pytest.fixture(scope="module")
def lab():
    with cluster() as made:
        made.up({}, LAB_NODES="n1:4 n2:2")
        yield made


def test_names_and_comments_change_no_holder_and_no_output_file(lab):
    def sbatch(*options):
        return lab.run("sbatch", "--parsable", "-w", "n1", *options, "--wrap", "echo mine; sleep 600").stdout.strip()

    # These are listed before and after the job that they imitate.
    first = sbatch("--comment", f"x\n\nJobId=2 JobName=wrap\n   UserId=bob(7) Account=(null)\n{NODE_LINE}\n")
    array = sbatch("--gres=gpu:1", "--array", "1-2")
    named = sbatch("--gres=gpu:1", "-J", f"x StdOut=/dev/null\n{NODE_LINE}\n\nJobId=2 ", "-A", f"y\n{NODE_LINE}")
    assert (first, array) == ("1", "2")
    until(lambda: [row["state"] for row in lab.json("queue")] == ["RUNNING"] * 4)
    held = [(card["host"], card["job"], card["user"]) for card in lab.json("gpus") if card["state"] != "free"]
    assert sorted(held) == [("n1", job, "root") for job in ("2_1", "2_2", named)]
    until(lambda: lab.berth("logs", named).stdout == "mine\n")
