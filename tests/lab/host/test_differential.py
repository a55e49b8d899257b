"""The same command lines on real Slurm and on berth's, on one node with four cards and eight CPUs."""

import re
from pathlib import Path

import pytest
from cluster import cluster
from slurm_release import RELEASE

pytestmark = pytest.mark.each_slurm
LINES = [
    line for line in Path(__file__).with_name("slurm_commands.txt").read_text().splitlines() if line and line[0] != "#"
]
VARIABLES_THAT_DIFFER = {
    "SLURM_CLUSTER_NAME SLURM_TASK_PID SLURM_LAUNCH_NODE_IPADDR": "they have other values",
    "SLURM_JOB_ACCOUNT SLURM_JOB_QOS": "berth has no default account or QOS",
    "SLURM_CONF SLURM_WORKING_CLUSTER SLURM_STEP_LAUNCHER_PORT": "there are no daemons to reach",
    "SLURM_SRUN_COMM_HOST SLURM_SRUN_COMM_PORT": "srun listens on no port",
    "SLURM_NODE_ALIASES SLURM_TOPOLOGY_ADDR SLURM_TOPOLOGY_ADDR_PATTERN": "there is one node",
    "SLURM_PRIO_PROCESS SLURM_UMASK": "they are Slurm's internals",
    "SLURM_DISTRIBUTION SLURM_JOB_CPUS_PER_NODE_PACK_GROUP_0": "they concern several nodes",
    "SLURM_CPU_BIND SLURM_CPU_BIND_LIST SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE": "tasks are not pinned",
    "SLURM_JOB_GPUS": "srun's job has it too",
}
# berth's commands are those of Slurm 22.05.
if RELEASE >= "24.11":
    VARIABLES_THAT_DIFFER |= {
        "SLURM_JOB_START_TIME SLURM_JOB_END_TIME SLURM_JOB_GROUP SLURM_OOM_KILL_STEP SLURMD_DEBUG": "they came later",
        "SLURM_TRES_PER_TASK SLURM_TRES_BIND SLURM_GPUS_PER_TASK": "the first two have replaced the third",
    }
if RELEASE >= "26.05":
    VARIABLES_THAT_DIFFER |= {
        "SLURM_JOB_SLUID SLURM_JOB_EXCLUSIVE SLURM_JOB_OVERSUBSCRIBE": "they came later",
        "SLURM_STEPID SLURM_STEP_ID": "Slurm now also sets them in the script",
    }
# Backfill is off: whenever its turn came while jobs waited, it would show the node as PLANNED.
SETTINGS = """Include lab.conf
FirstJobId=70001
GresTypes=gpu
AccountingStorageTRES=gres/gpu
PriorityType=priority/basic
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=-1
AuthInfo=cred_expire=5
NodeName=n1 Port=17001 CPUs=8 RealMemory=8000 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES
"""
HELPERS = r"""
is() { for _ in {1..300}; do [ "$(squeue -h -t all -j $1 -o %t)" != $2 ] || return 0; sleep 0.1; done; return 9; }
accounted() { for _ in {1..300}; do [ "$(sacct -nPX -j $1 -o State)" != "$2" ] || return 0; sleep 0.1; done; return 9; }
keys() { tr ' ' '\n' | grep -E "^($(echo "$@" | tr ' ' '|'))=" | sort; }
"""
MASKS = [
    (r"\b7\d{4}(?!\d)", "JOBID"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", "DATE"),
    (r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \d{4}", "DATE"),
    (r"\b(00:0)?\d:\d\d\b", "TIME"),
    (r"/(real|ours)\b", "/FOLDER"),
]
if RELEASE >= "24.11":
    MASKS.append((r"gres/gpu:", "gres:gpu:"))
# srun returns before its job or step has let go of the node, so it is chance whether the next one has to wait.
NOTICE_OF_A_WAIT = re.compile(
    r"^srun: (job \d+ (queued and waiting|has been allocated)|Job \d+ step creation \w+ disabled|Step created).*\n",
    re.MULTILINE,
)


def is_meant_to_differ(line):
    reason = line.partition(" ## ")[2]
    if bound := re.match(r"(Before|From) (\d\d\.\d\d):", reason):
        return (bound[2] > RELEASE) == (bound[1] == "Before")
    return bool(reason)


def outcomes(lab, side, preamble):
    folder = lab.top / side
    (folder / "results").mkdir(parents=True)
    script = f"{HELPERS}{preamble}\ncd {folder}\n"
    for number, line in enumerate(LINES):
        stem = f"results/{number}"
        script += f"{{ {line.partition(' ## ')[0]}\n}} >{stem}.out 2>{stem}.err </dev/null; echo $? >{stem}.code\n"
    (folder / "all.sh").write_text(script)
    lab.run("bash", folder / "all.sh", node="n1", timeout=400)
    for number in range(len(LINES)):
        texts = ((folder / f"results/{number}.{kind}").read_text() for kind in ("out", "err", "code"))
        output, errors, code = (NOTICE_OF_A_WAIT.sub("", text) for text in texts)
        for pattern, mask in MASKS:
            output = re.sub(pattern, mask, output)
        yield output, int(code), errors


def test_the_commands_agree_but_for_the_listed_differences():
    with cluster() as lab:
        gres = "Name=gpu File=/dev/nvidia[0-3]\n"
        files = {
            "slurm.conf": SETTINGS,
            "gres.conf": gres,
            "cgroup.conf": "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n",
        }
        lab.up(files, LAB_NODES="n1:4", LAB_DB="1")
        different = "|".join(" ".join(VARIABLES_THAT_DIFFER).split())
        listing = (
            f"env | grep -E '^(SLURM|CUDA_VISIBLE_DEVICES=.|ENVIRONMENT|TMPDIR=x)' | grep -vE '^({different})=' | sort"
        )
        (lab.top / "vars").write_text(f"#!/bin/sh\n{listing}\n")
        (lab.top / "vars").chmod(0o755)
        real = list(outcomes(lab, "real", ""))
        preamble = f"""export BERTH_HOME={lab.top}/queue PATH={lab.top}/commands:$PATH
            mkdir -p $BERTH_HOME/logs; touch $BERTH_HOME/logs/70000.out
            printf 'cpus = 8\\nmemory = "8000M"' >$BERTH_HOME/berth.toml
            berth setup slurm-commands --out {lab.top}/commands; trap 'berth stop' EXIT"""
        ours = list(outcomes(lab, "ours", preamble))

    surprises = []
    for line, theirs, mine in zip(LINES, real, ours, strict=True):
        agree = (*theirs[:2], bool(theirs[2])) == (*mine[:2], bool(mine[2]))
        if agree == is_meant_to_differ(line) or 9 in (theirs[1], mine[1]):
            only = [
                sorted(set(one[0].splitlines()) - set(other[0].splitlines())) or one[0]
                for one, other in ((theirs, mine), (mine, theirs))
            ]
            surprises.append(
                f"$ {line}\n  Slurm: {only[0], theirs[1], theirs[2][:200]}\n  berth: {(only[1], *mine[1:])}"
            )
    assert not surprises, "\n".join(surprises)
    assert len([line for line in LINES if " ## " not in line]) >= 100
