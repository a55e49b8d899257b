"""A record goes by the job's own cgroup, wherever Slurm's variables or its files say less or something else."""

import os
from contextlib import contextmanager

import pytest
from cluster import OWN_SETTINGS, cluster
from slurm_release import RELEASE

from harness import opened, remembered, until, uuids

pytestmark = pytest.mark.each_slurm

SETTINGS = f"""{OWN_SETTINGS}SelectType=select/cons_tres
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
NodeName=mixed Port=17001 CPUs=8 Gres=gpu:a:2,gpu:b:2
"""
MORE_NODES = """SlurmctldParameters=enable_configless
MaxNodeCount=8
TreeWidth=65533
NodeName=plain Port=17002 CPUs=8 Gres=gpu:4
NodeName=configless Port=17003 CPUs=8 Gres=gpu:4
"""
GRES = """NodeName=mixed Name=gpu Type=a File=/dev/nvidia[0,2]
NodeName=mixed Name=gpu Type=b File=/dev/nvidia[1,3]
NodeName=plain Name=gpu File=/dev/nvidia[0-3]
NodeName=configless Name=gpu File=/dev/nvidia[3,1,0,2]
NodeName=dynamic Name=gpu Type=a File=/dev/nvidia[0-1]
NodeName=dynamic Name=gpu Type=b File=/dev/nvidia[2-3]
"""
TWO_TYPES = ["-w", "mixed", "--gres=gpu:a:1,gpu:b:1"]


def cgroup_conf(constrain):
    return f"CgroupPlugin=cgroup/v1\nConstrainDevices={constrain}\n"


@pytest.fixture(scope="module")
def lab():
    with cluster() as made:
        files = {
            "slurm.conf": f"{SETTINGS}{MORE_NODES}Include {made.top}/berth-slurm/hooks.conf\n",
            "gres.conf": GRES,
            "configless.args": "--conf-server\nhead\n",
            "dynamic.args": "-Z\n--conf\nCPUs=2 Gres=gpu:b:2,gpu:a:2\n",
        }
        made.up(files, LAB_NODES="mixed:4 plain:4 configless:4 dynamic:4")
        until(lambda: made.run("sinfo", "-hNn", "dynamic", "-o", "%t").stdout == "idle\n", "the dynamic node")
        yield made


@contextmanager
def mixed_node(constrain="yes", change_hooks=lambda lines: lines):
    with cluster() as made:
        hooks = change_hooks((made.top / "berth-slurm/hooks.conf").read_text())
        files = {"slurm.conf": SETTINGS + hooks, "gres.conf": GRES, "cgroup.conf": cgroup_conf(constrain)}
        made.up(files, LAB_NODES="mixed:4")
        yield made


def watchers(lab):
    return lab.run("sh", "-c", "ls -A /run/berth-watch; pgrep -r D,R,S -x berth-watch", code=None).stdout.split()


@pytest.mark.parametrize(("gres", "count"), [("gpu:a:1,gpu:b:1", 2), ("gpu:3", 3), ("gpu:4", 4), ("gpu:a:1", 1)])
def test_an_instant_job_is_recorded_with_every_type_of_card(lab, gres, count):
    job = lab.batch("-w", "mixed", f"--gres={gres}", script="open-gpus; echo $BERTH_GPU_UUIDS", user="nobody")
    (record,) = lab.settled(job)
    assert (remembered(record), len(record["gpus"]), record["isolation"]) == (opened(lab.output(job)), count, "cgroup")
    assert lab.output(job).split()[-1] == ",".join(uuids(record))
    assert {gpu["minor"]: gpu["slurm_index"] for gpu in record["gpus"]}.items() <= {0: 0, 2: 1, 1: 2, 3: 3}.items()
    if "," in gres:
        assert "Slurm's Prolog left out" in record["note"]
    if count == 1:
        assert record["note"] is None


def test_a_first_step_with_fewer_cards_does_not_narrow_its_job(lab):
    script = "echo $SLURM_JOB_ID; srun --gres=gpu:a:1 open-gpus; echo then; srun open-gpus"
    first, second = lab.run("salloc", *TWO_TYPES, "sh", "-c", script).stdout.split("then")
    (record,) = lab.settled(first.split()[0])
    assert (len(opened(first)), len(opened(second)), remembered(record)) == (1, 2, opened(second))


def test_the_owners_variables_change_nothing(lab):
    forged = ["SLURM_JOB_GPUS=3", "CUDA_VISIBLE_DEVICES=GPU-f0e1", "SLURM_JOB_UID=0"]
    job = lab.batch(*TWO_TYPES, user="nobody", variables=forged)
    (record,) = lab.settled(job)
    assert (remembered(record), len(record["gpus"])) == (opened(lab.output(job)), 2)


def test_a_node_on_which_nothing_ran_is_not_called_confined(lab):
    job = lab.batch("-N2", "-w", "mixed,plain", "--gres=gpu:1")
    until(lambda: len(lab.settled(job)[0]["gpus"]) == 2, "both nodes' records")
    (record,) = lab.settled(job)
    (card,) = opened(lab.output(job))
    (idle,) = {"mixed", "plain"} - {card.host}
    assert record["isolation"] is None
    assert f"its confinement is unchecked, since no process of it has been seen on {idle}" in record["note"]
    assert f"seen on {card.host}" not in record["note"]
    until(lambda: not watchers(lab), "every watcher to end")


@pytest.mark.parametrize(("node", "gres", "minor"), [("configless", "gpu:1", 3), ("dynamic", "gpu:b:1", 2)])
def test_a_node_without_files_or_without_a_line_knows_its_cards_from_the_prolog_on(lab, node, gres, minor):
    # Nothing runs on the node, so the cgroup cannot make up for a misread configuration.
    job = lab.run("salloc", "-w", node, f"--gres={gres}", "printenv", "SLURM_JOB_ID").stdout.strip()
    (gpu,) = lab.settled(job)[0]["gpus"]
    assert (gpu["minor"], gpu["slurm_index"]) == (minor, 0)
    job = lab.batch("-w", node, f"--gres={gres}")
    (record,) = lab.settled(job)
    assert (uuids(record), record["isolation"], record["note"]) == ([gpu["uuid"]], "cgroup", None)
    assert remembered(record) == opened(lab.output(job))


def test_the_cgroup_prevails_over_a_gres_conf_that_slurmd_has_not_read(lab):
    path = lab.top / "lab/etc/gres.conf"
    before = path.stat()
    path.write_text(GRES.replace("plain Name=gpu File=/dev/nvidia[0-3]", "plain Name=gpu File=/dev/nvidia[3,2,1,0]"))
    try:
        job = lab.batch("-w", "plain", "--gres=gpu:1")
        (record,) = lab.settled(job)
    finally:
        path.write_text(GRES)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (remembered(record), record["isolation"]) == (opened(lab.output(job)), "cgroup")
    assert "which its cgroup denies" in record["note"]
    assert not (lab.top / "home/hook.log").exists()


def test_without_the_task_prolog_a_running_job_is_still_checked():
    with mixed_node(change_hooks=lambda lines: lines.replace("TaskProlog=", "#TaskProlog=")) as lab:
        job = lab.batch(*TWO_TYPES, script="open-gpus; echo end; sleep 600")
        until(lambda: "end" in lab.output(job) and lab.started(job)["isolation"], "the watcher to see the job")
        assert (remembered(lab.started(job)), lab.started(job)["isolation"]) == (opened(lab.output(job)), "cgroup")


def test_a_job_that_only_holds_its_node_is_checked_through_its_extern_step():
    with mixed_node(change_hooks=lambda lines: lines.replace("=Alloc", "=Contain")) as lab:
        job = lab.run("salloc", "--no-shell", *TWO_TYPES).stderr.split("Granted job allocation ")[1].split()[0]
        record = until(lambda: (found := lab.started(job))["isolation"] and found, "the watcher to see the job")
        cards = opened(lab.run("srun", "--jobid", job, "open-gpus").stdout)
        assert (remembered(record), len(cards), record["isolation"]) == (cards, 2, "cgroup")


def test_the_prolog_may_run_inside_the_job():
    # Slurm 22.05 has no such flag, and its nearest one stands in.
    flag = "RunInJob" if RELEASE >= "24.11" else "Contain"
    with mixed_node(change_hooks=lambda lines: lines.replace("=Alloc", f"={flag}")) as lab:
        job = lab.batch(*TWO_TYPES, user="nobody")
        (record,) = lab.settled(job)
        assert (remembered(record), len(record["gpus"]), record["isolation"]) == (opened(lab.output(job)), 2, "cgroup")


def test_without_confinement_the_controller_completes_the_cards():
    with mixed_node(constrain="no") as lab:
        job = lab.batch(*TWO_TYPES, script="echo $SLURM_JOB_GPUS; sleep 600")
        assert "it may have more cards" in lab.started(job)["note"]
        given = [int(index) for index in until(lambda: lab.output(job)).split(",")]
        lab.berth("history", "sync", node="mixed")
        lab.berth("cancel", job)
        until(lambda: not list((lab.top / "home/spool/open").iterdir()), "the Epilog")
        (record,) = lab.settled(job)
        assert ([gpu["slurm_index"] for gpu in record["gpus"]], len(given), record["isolation"]) == (given, 2, "none")
        assert "may have more" not in record["note"]


def test_a_job_is_not_called_confined_because_the_files_say_so():
    with cluster() as lab:
        settings = f"{SETTINGS.replace('task/cgroup', 'task/none')}Include {lab.top}/berth-slurm/hooks.conf\n"
        lab.up({"slurm.conf": settings, "gres.conf": GRES, "cgroup.conf": cgroup_conf("no")}, LAB_NODES="mixed:4")
        # Depending on the release, each job reads one of these files anew, and has the other from slurmd.
        (lab.top / "lab/etc/slurm.conf").write_text(settings.replace("task/none", "task/cgroup"))
        (lab.top / "lab/etc/cgroup.conf").write_text(cgroup_conf("yes"))
        job = lab.batch("--gres=gpu:a:1", user="nobody")
        (record,) = lab.settled(job)
        assert (len(opened(lab.output(job))), record["isolation"]) == (4, "none")
        assert "in no cgroup that limits devices" in record["note"]


def test_a_sites_own_prolog_and_epilog_run_beside_the_hooks():
    with cluster() as lab:
        own = ""
        for key in "Prolog", "Epilog":
            (lab.top / key).write_text(f"#!/bin/sh\necho {key} >>{lab.top}/ran\n")
            (lab.top / key).chmod(0o755)
            own += f"{key}={lab.top}/{key}\n"
        files = {"slurm.conf": SETTINGS + own, "gres.conf": GRES}
        lab.up(files, LAB_NODES="mixed:4")
        setup = ["setup", "slurm", "--force", "--out", lab.top / "berth-slurm"]
        advice = lab.berth(*setup).stderr
        has_several = RELEASE >= "24.05"
        assert ("adds a second script" in advice, "leaves that key alone" in advice) == (has_several, not has_several)
        if not has_several:
            for key in "Prolog", "Epilog":
                with (lab.top / key).open("a") as script:
                    script.write(f"{lab.top}/berth-slurm/{key.lower()}\n")
            assert "slurm.conf has" not in lab.berth(*setup).stderr
        lab.down()
        lab.up({**files, "extra.conf": f"Include {lab.top}/berth-slurm/hooks.conf\n"}, LAB_NODES="mixed:4")
        job = lab.batch("--gres=gpu:a:1")
        until(lambda: lab.started(job)["end"] and "Epilog" in (lab.top / "ran").read_text(), "both Epilogs")
        (record,) = lab.settled(job)
        assert (remembered(record), (lab.top / "ran").read_text()) == (opened(lab.output(job)), "Prolog\nEpilog\n")
