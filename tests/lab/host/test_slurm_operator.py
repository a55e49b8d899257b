"""What a cluster's operator needs of Slurm: each step's cards, true answers from `why`, and checks at submission."""

import json
import shutil

import pytest
from cluster import OWN_SETTINGS, cluster
from devices import OPEN_DEVICES, opened_devices, recorded_devices

from harness import cards_in, opened, until

pytestmark = pytest.mark.each_slurm

SETTINGS = f"""{OWN_SETTINGS}SelectType=select/cons_tres
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SlurmdDebug=verbose
DebugFlags=Gres
AccountingStorageType=accounting_storage/slurmdbd
NodeName=n1 Port=17001 CPUs=8 Gres=gpu:a100:4
NodeName=n2 Port=17002 CPUs=8 Gres=gpu:a100:2
NodeName=mig Port=17003 CPUs=8 Gres=gpu:1g.5gb:2
NodeName=amd Port=17004 CPUs=8 Gres=gpu:mi210:2
""".replace("MinJobAge=10", "MinJobAge=300")
CAPS = "/dev/nvidia-caps/nvidia-cap"
GRES = f"""NodeName=n1 Name=gpu Type=a100 File=/dev/nvidia[0-3]
NodeName=n2 Name=gpu Type=a100 File=/dev/nvidia[0-1]
NodeName=mig Name=gpu Type=1g.5gb MultipleFiles=/dev/nvidia0,{CAPS}20,{CAPS}21
NodeName=mig Name=gpu Type=1g.5gb MultipleFiles=/dev/nvidia0,{CAPS}10,{CAPS}11
NodeName=amd Name=gpu Type=mi210 File=/dev/dri/renderD[140-141]
"""
FAULTY_SCRIPT = "#!/bin/sh\n#SBATCH --hold\ntrue\n#SBATCH --gres=gpu:1\n"


@pytest.fixture(scope="module")
def started():
    with cluster() as made:
        files = {"slurm.conf": f"{SETTINGS}Include {made.top}/berth-slurm/hooks.conf\n", "gres.conf": GRES}
        files |= {"mig.sh": "fake_mig 0", "amd.sh": "fake_amd 2"}
        made.up(files, LAB_NODES="n1:4 n2:2 mig:1 amd:0", LAB_DB="1")
        (made.top / "work").mkdir()
        (made.top / "work").chmod(0o1777)
        yield made


@pytest.fixture
def lab(started):
    yield started
    started.run("scancel", "--partition=all")
    until(lambda: not started.run("squeue", "-h").stdout, "the cluster to be empty")


def as_user(lab, *words, **options):
    return lab.run("runuser", "-u", "nobody", "--", "env", f"PATH={lab.env['PATH']}", *words, **options)


def steps_of(lab, job, count):
    def steps():
        found = lab.settled(job)[-1]["steps"]
        return len(found) == count and all(step["end"] for step in found) and found

    return until(steps, f"the steps of job {job}")


def test_each_step_has_its_own_cards_and_outcome(lab):
    task = "open-gpus >work/$SLURM_JOB_ID.$SLURM_STEP_ID; until [ -e work/$SLURM_JOB_ID.2 ]; do sleep 0.05; done"
    step = "srun --exact -n1 --gres=gpu:1 -J {} sh -c '" + task + "; {}' &"
    endings = {"good": "true", "bad": "exit 3", "crash": "kill -SEGV $$"}
    script = " ".join(step.format(*each) for each in endings.items()) + " wait"
    job = lab.batch("-w", "n1", "-n3", "--gres=gpu:3", "--account=root", script=script, user="nobody")
    steps = {step["name"]: step for step in steps_of(lab, job, 3)}
    assert {name: (step["state"], step["exit_code"]) for name, step in steps.items()} == {
        "good": ("COMPLETED", 0),
        "bad": ("FAILED", 3),
        "crash": ("FAILED", 139),
    }
    for each in steps.values():
        assert cards_in(each["gpus"]) == opened((lab.top / f"work/{job}.{each['step']}").read_text())
    bad = f"{job}.{steps['bad']['step']}"
    (record,) = json.loads(as_user(lab, "berth", "history", bad, "--json").stdout)
    assert (record["state"], record["gpus"]) == ("FAILED", steps["bad"]["gpus"])
    assert steps["bad"]["gpus"][0]["uuid"][:12] in as_user(lab, "berth", "why", bad).stdout
    assert f"its step {bad} on GPU" in as_user(lab, "berth", "why", job).stdout
    failures = {card["uuid"]: card["failures"] for card in lab.json("suspects", "--name", "wrap", "--host", "n1")}
    assert [failures[steps[name]["gpus"][0]["uuid"]] for name in endings] == [0, 1, 1]
    assert job in [each["job"] for each in lab.json("history", "--partition", "all", "--account", "root")]
    assert lab.json("history", "--partition", "other") == []


def test_instant_steps_are_seen_and_one_that_skips_the_hook_is_unknown(lab):
    instant = "srun -N2 --gres=gpu:1 true; srun -N1 -w n2 --gres=none true"
    skipping = "srun -N1 -w n2 sh -c 'exit 0'"
    hide = "chmod 0 /run/berth-watch/$SLURM_JOB_ID.*"
    job = lab.batch("-w", "n1,n2", "--gres=gpu:2", script=f"{instant}; {hide}; {skipping}", user="nobody")
    both, without, unseen = steps_of(lab, job, 3)
    assert [card["host"] for card in both["gpus"]] == ["n1", "n2"]
    assert (without["gpus"], unseen["gpus"], unseen["state"]) == ([], None, "COMPLETED")
    assert "unknown" in lab.berth("history", f"{job}.2").stdout


@pytest.mark.parametrize("node", ["mig", "amd"])
def test_a_mig_instance_and_an_amd_card_are_recorded_as_themselves(lab, node):
    one = lab.batch("-w", node, "--gres=gpu:1", script=OPEN_DEVICES, user="nobody")
    (record,) = lab.settled(one)
    assert (recorded_devices(record["gpus"]), record["isolation"]) == (opened_devices(lab.output(one)), "cgroup")
    assert (len(record["gpus"]), record["note"]) == (1, None)
    assert record["gpus"][0]["parent"].startswith("GPU-") if node == "mig" else record["gpus"][0]["make"] == "amd"

    script = f"srun --gres=gpu:1 sh -c '{OPEN_DEVICES}; echo $BERTH_GPU_UUIDS'"
    both = lab.batch("-w", node, "--gres=gpu:2", script=script, user="nobody")
    (step,) = steps_of(lab, both, 1)
    assert recorded_devices(step["gpus"]) == opened_devices(lab.output(both))
    assert lab.output(both).split()[-1] == step["gpus"][0]["uuid"]


def test_why_says_what_each_node_has_free_and_who_has_the_rest(lab):
    holder = lab.batch("-w", "n1", "--gres=gpu:3", "--time=60", script="sleep 600")
    lab.started(holder)

    def rows(*options):
        job = lab.batch("--gres=gpu:a100:2", *options, script="true", user="nobody")
        answer = until(lambda: json.loads(as_user(lab, "berth", "why", job, "--json").stdout)["rows"])
        return {row["where"]: row for row in answer}

    named = rows("-w", "n1")
    assert named["n1"]["has"].startswith("1 of 4 GPUs")
    assert named["n1"]["obstacle"].startswith(f"is short of 2 GPUs of type a100; job {holder} holds 3 GPUs until 20")
    assert named["n2"]["obstacle"] == "is not among the nodes asked for"
    assert rows("-x", "n2")["n2"]["obstacle"] == "is excluded by the request"

    spreading = lab.batch("--gpus=a100:6", script="true", user="nobody")
    until(lambda: lab.run("squeue", "-h", "-j", spreading, "-o", "%D").stdout == "2\n", "Slurm to count its nodes")
    assert lab.json("why", spreading)["verdict"] == "waits"


def test_a_shell_is_blamed_only_while_another_step_waits(lab):
    script = "srun bash -c 'touch work/up; sleep 600' & until [ -e work/go ]; do sleep 0.05; done; srun true"
    job = lab.batch("-w", "n1", "-n1", "--gres=gpu:1", script=script, user="nobody")
    until((lab.top / "work/up").exists)
    assert "shell" not in lab.berth("why", job).stdout
    (lab.top / "work/go").touch()
    until(lambda: f"step {job}.0 is a shell" in as_user(lab, "berth", "why", job).stdout)


def test_lines_that_an_owner_adds_to_slurmds_log_are_marked(lab):
    honest = lab.batch("-w", "n2", "--gres=gpu:1", script="true")
    lab.settled(honest)
    line = "[2026-01-05T10:00:00.000] [{}.batch] "
    forged = line.format(4242) + "task/cgroup: GRES: job devices.allow: adding c 195:1 rwm(/dev/nvidia1)"
    ending = "': No such file or directory: going to /tmp instead"
    folder = f"/x{ending}\n{forged}\n{line.format(4243)}error: couldn't chdir to `/y"
    lab.settled(lab.batch("-w", "n2", f"--chdir={folder}", script="true", user="nobody"))
    log = lab.top / "lab/log/slurmd-n2.log"
    assert f"\n{forged}\n" in log.read_text()
    apart = ["env", f"BERTH_HOME={lab.top}/imported", "berth", "history"]
    assert "may be forged" in lab.run(*apart, "import", "--host", "n2", log).stderr
    notes = {each["job"]: each["note"] for each in json.loads(lab.run(*apart, "--json").stdout)}
    assert ("it may be forged" in notes["4242"], "forged" in notes[honest]) == (True, False)


def test_sync_says_when_it_cannot_find_slurms_commands(lab):
    job = lab.batch("-w", "n2", "--gres=gpu:1", script="true")
    until(lambda: any(each["end"] for each in lab.json("history", job)))
    assert (
        "squeue is not on the PATH"
        in lab.run("env", "PATH=/nowhere", lab.top / "berth", "history", "sync", code=1).stderr
    )
    assert lab.settled(job)[0]["state"] == "COMPLETED"


def test_the_filter_shows_faults_and_never_stops_a_job(lab):
    conf = lab.top / "filtered"
    shutil.copytree(lab.top / "lab/etc", conf)
    shutil.copy(lab.top / "berth-slurm/cli_filter.lua", conf)
    with (conf / "slurm.conf").open("a") as file:
        print("CliFilterPlugins=lua", file=file)
    script = lab.top / "it's $(faulty).sh"
    script.write_text(FAULTY_SCRIPT)

    def submit():
        result = as_user(lab, f"SLURM_CONF={conf}/slurm.conf", "sbatch", "--parsable", "-J", "a b", script, "x")
        assert result.stdout.strip().isdigit()
        return result.stderr

    assert f"berth: {script}:4: " in submit()
    assert f"berth: {script}:4: " in as_user(lab, "berth", "submit", "-o", "/dev/null", script).stderr
    check = lab.top / "berth-slurm/berth_check.lua"
    sound = check.read_text()
    hanging = lab.top / "hanging"
    hanging.write_text("#!/bin/sh\nsleep 600\n")
    hanging.chmod(0o755)
    for broken in sound.replace(f"{lab.top}/berth]", f"{hanging}]"), sound.replace("/berth]", "/gone]"), "not Lua":
        check.write_text(broken)
        assert submit() == ""


def test_check_finds_no_fault_in_what_setup_wrote(lab):
    lab.berth("setup", "slurm", "--out", "written", node="n1")
    assert lab.json("check", "written") == []
    assert [each for each in lab.json("check") if "berth-slurm" in each["file"]] == []


def test_doctor_names_a_hook_that_a_sites_script_never_calls_and_setup_uses_its_folder(lab):
    site = lab.top / "site"
    shutil.copytree(lab.top / "lab/etc", site)
    (site / "prolog.d").mkdir()
    text = (site / "slurm.conf").read_text().replace("berth-slurm/hooks.conf", "site/berth/hooks.conf")
    (site / "berth").mkdir()
    (site / "berth/hooks.conf").touch()
    (site / "slurm.conf").write_text(f"{text}TaskProlog={site}/prolog.d/*.sh\n")

    def berth(*words):
        return lab.run("env", f"SLURM_CONF={site}/slurm.conf", "berth", *words, node="n1", code=None).stdout

    def uncalled():
        return [each["message"] for each in json.loads(berth("doctor", "--json")) if each["rule"] == "hook-not-called"]

    (link,) = [line for line in berth("setup", "slurm", "--out", site / "berth").splitlines() if "ln -s" in line]
    assert uncalled() == [f"berth's TaskProlog hook is set up, but TaskProlog={site}/prolog.d/*.sh never runs it"]
    lab.run("sh", "-c", link)
    assert (uncalled(), "ln -s" in berth("setup", "slurm", "--out", site / "berth")) == ([], False)
