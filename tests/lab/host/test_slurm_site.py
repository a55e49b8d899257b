"""A site with several types of card, a submit plugin of its own, and no accounting."""

import pytest
from cluster import OWN_SETTINGS, cluster

from harness import opened, remembered, until, uuids

pytestmark = pytest.mark.each_slurm

NODES = """SelectType=select/cons_tres
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobSubmitPlugins=lua
NodeName=n1 Port=17001 CPUs=4 Gres=gpu:t4_16gb:1,gpu:a100_40gb:3
NodeName=n2 Port=17002 CPUs=4 Gres=gpu:a100_80gb:1,gpu:v100_32gb:1
PartitionName=small Nodes=n1 Default=YES
PartitionName=big Nodes=n2
"""
GRES = """NodeName=n1 Name=gpu Type=t4_16gb File=/dev/nvidia0
NodeName=n1 Name=gpu Type=a100_40gb File=/dev/nvidia[1-3]
NodeName=n2 Name=gpu Type=a100_80gb File=/dev/nvidia0
NodeName=n2 Name=gpu Type=v100_32gb File=/dev/nvidia1
"""
PLUGIN = r"""
function slurm_job_submit(job, partitions, uid)
    if job.comment ~= "unfunded" then return slurm.SUCCESS end
    slurm.log_user("-----\nYour project has no GPU hours left.\n-----")
    return slurm.ERROR
end
function slurm_job_modify() return slurm.SUCCESS end
"""


@pytest.fixture(scope="module")
def lab():
    with cluster() as made:
        conf = f"{OWN_SETTINGS.replace(' Default=YES', '')}{NODES}Include {made.top}/berth-slurm/hooks.conf\n"
        made.up({"slurm.conf": conf, "gres.conf": GRES, "job_submit.lua": PLUGIN}, LAB_NODES="n1:4 n2:2")
        yield made


@pytest.mark.parametrize(
    ("options", "directive", "gres"),
    [
        ("--gpus 1 --gpu-mem 10G", "", "t4_16gb:1"),
        ("--gpus 2 --gpu-mem 10G", "", "a100_40gb:2"),
        ("--gpus 1 --gpu-mem 20G", "", "a100_40gb:1"),
        ("--gpus 1 --gpu-mem 20G -p all", "", "v100_32gb:1"),
        ("--gpus 1 --gpu-mem 10G -p big", "", "v100_32gb:1"),
        ("--gpus 1 --gpu-mem 10G", "#SBATCH -p big", "v100_32gb:1"),
        ("--gpus 1 --gpu-type a100", "", "a100_40gb:1"),
        ("--gpus 1 --gpu-type a100 -p big", "#SBATCH -p small", "a100_80gb:1"),
    ],
)
def test_the_type_is_the_least_that_the_jobs_partition_can_give(lab, options, directive, gres):
    job = lab.berth("submit", "--hold", *options.split(), "-", input=f"#!/bin/sh\n{directive}\n").stdout.strip()
    assert lab.run("squeue", "-h", "-j", job, "-o", "%b").stdout.strip().endswith(f"gpu:{gres}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--gpu-type a100 -p all", "could be a100_40gb or a100_80gb"),
        ("--gpu-mem 90G", "no type of GPU on this cluster says in its name that it has 90G"),
        ("--gpu-mem 80G -p small", "no node of small has"),
    ],
)
def test_a_type_that_cannot_be_chosen_is_explained(lab, options, cause):
    result = lab.berth("submit", "--gpus", 1, *options.split(), "--", "true", code=None)
    assert result.stdout == ""
    assert cause in result.stderr


def test_options_prevail_over_the_script_in_an_explanation_too(lab):
    script = lab.top / "wide.sh"
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:3\ntrue\n")
    assert "no node of big has 3 GPUs" in lab.berth("submit", "-p", "big", "-J", "a b", script, code=1).stderr
    answer = lab.json("why", "--gpus", 2, "-p", "big", script)
    assert (answer["verdict"], [row["obstacle"] for row in answer["rows"] if row["where"] == "n2"]) == (
        "can-run",
        [None],
    )


def test_all_that_the_sites_plugin_says_reaches_the_user(lab):
    script = lab.top / "unfunded.sh"
    script.write_text("#!/bin/sh\n#SBATCH --comment=unfunded\n")
    assert "no GPU hours left" in lab.berth("submit", script, code=1).stderr
    assert "no GPU hours left" in lab.berth("why", script, code=1).stdout
    assert "no GPU hours left" in lab.berth("run", "--comment", "unfunded", "--", "true", code=125).stderr


def test_the_controller_alone_tells_of_a_requeue(lab):
    job = lab.submit("--gpus", 1, "--name", "twice", "--", "sh", "-c", "open-gpus; sleep 600")
    cards = until(lambda: opened(lab.berth("logs", job, code=None).stdout))
    lab.run("scontrol", "requeuehold", job)
    (record,) = lab.settled(job)
    assert (record["state"], record["name"], remembered(record)) == ("REQUEUED", "twice", cards)


def test_a_record_doubts_a_gres_conf_that_slurmd_has_not_read(lab):
    assert lab.settled(lab.submit("--gpus", 1, "--", "true"))[0]["note"] is None
    (lab.top / "lab/etc/gres.conf").write_text(GRES + "# edited\n")
    assert "gres.conf was changed after slurmd started" in lab.started(lab.submit("--gpus", 1, "--", "true"))["note"]


def test_a_job_whose_output_has_no_folder_is_explained(lab):
    assert lab.berth("logs", "-f", lab.submit("--output", "absent/out", "--", "echo", "made")).stdout == "made\n"
    job = lab.run("sbatch", "--parsable", "--output", "open-gpus/out", "--wrap", "true").stdout.strip()
    assert "could not open its output" in lab.berth("wait", job, code=1).stderr


@pytest.mark.parametrize(
    ("options", "task", "is_joined"),
    [
        ([], "", True),
        (["--array=3-4"], "_4", True),
        (["--array=3-4", "--output=%A.%a.%j", "--error=%N-%u.%j"], "_3", False),
        (["--job-name=x StdOut=wrong\n   StdErr=wrong", "--comment=y StdOut=wrong", "--output=%j.o"], "", True),
    ],
)
def test_a_jobs_files_are_found_whatever_its_texts_say(lab, options, task, is_joined):
    script = "echo out; echo CUDA out of memory >&2; exit 1"
    job = lab.run("sbatch", "--parsable", *options, "--wrap", script).stdout.strip()
    lab.berth("wait", job, code=1)
    assert lab.berth("logs", job + task).stdout == ("out\nCUDA out of memory\n" if is_joined else "out\n")
    assert "memory ran out" in lab.berth("why", job + task).stdout


@pytest.mark.parametrize("groups", ["1", "0,1"])
def test_a_heterogeneous_job_has_the_history_of_all_its_parts(lab, groups):
    script = (
        "#!/bin/sh\n#SBATCH -p small --gres=gpu:1\n#SBATCH hetjob\n#SBATCH -p big --gres=gpu:2\n"
        f"srun --het-group={groups} sh -c 'echo $(hostname) $BERTH_GPU_UUIDS'\n"
    )
    job = lab.submit("-", input=script)
    lab.berth("wait", job)
    until(lambda: len(lab.settled(job)) == 2, "both parts")
    records = {record["job"]: record for record in lab.settled(job)}
    assert {name: len(record["gpus"]) for name, record in records.items()} == {f"{job}+0": 1, f"{job}+1": 2}
    assert f"n2 {','.join(uuids(records[f'{job}+1']))}" in lab.berth("logs", job).stdout.splitlines()


def test_a_job_without_a_time_limit_gives_no_date_to_wait_for_and_cannot_be_held_once_it_runs(lab):
    job = lab.submit("--gpus", 4, "--", "sleep", 600)
    lab.started(job)
    assert lab.json("why", "--gpus", 1)["summary"] == "the request would wait for jobs that have no time limit"
    assert "is already running" in lab.berth("hold", job, code=1).stderr
    lab.berth("cancel", job)
