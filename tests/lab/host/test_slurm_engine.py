"""berth's verbs and history on a real Slurm with accounting, configured by `berth setup slurm`."""

import json

import pytest
from cluster import OWN_SETTINGS, cluster

from harness import opened, remembered, until, uuids

pytestmark = pytest.mark.each_slurm


@pytest.fixture(scope="module")
def lab():
    """First as in story 2, where the second node has no Gres=, and then as berth configures it."""
    with cluster() as made:
        nodes = "NodeName=n1 Port=17001 CPUs=8 Gres=gpu:2\nNodeName=n2 Port=17002 CPUs=8\n"
        faulty = f"{OWN_SETTINGS}SelectType=select/cons_tres\nGresTypes=gpu\nProctrackType=proctrack/linuxproc\n{nodes}"
        made.up({"slurm.conf": faulty, "gres.conf": "Name=gpu File=/dev/nvidia[0-1]\n"}, LAB_NODES="n1:2 n2:2")
        made.refusal = made.berth("run", "--nodes", 2, "--gpus", 2, "--", "true", code=125).stderr
        made.explanation = made.json("why", "--nodes", 2, "--gpus", 2, code=1)
        for node in "n1", "n2":
            cards = made.json("gpus", "--engine", "local", node=node)
            (made.top / f"{node}.json").write_text(json.dumps([{**card, "host_cpus": 8} for card in cards]))
        made.down()

        made.setup("--cards", made.top / "n1.json", made.top / "n2.json")
        written = made.top / "berth-slurm"
        files = {name: (written / name).read_text() for name in ("gres.conf", "cgroup.conf", "nodes.conf")}
        # The lab's nodes share one address.
        files["nodes.conf"] = files["nodes.conf"].replace("n[1-2] ", "n[1-2] Port=[17001-17002] ")
        files["slurm.conf"] = f"Include nodes.conf\n{OWN_SETTINGS}Include {written}/hooks.conf\n"
        (made.top / "home").mkdir(exist_ok=True)
        (made.top / "home/berth.toml").write_text("admin_comment = true")
        made.up(files, LAB_NODES="n1:2 n2:2", LAB_DB="1")
        yield made


@pytest.fixture(autouse=True)
def _clear_queue(lab):
    yield
    lab.berth("cancel", "--all")
    until(lambda: not lab.json("queue"), "an empty queue")


def test_story_2_the_refusal_is_explained_and_the_job_then_runs(lab):
    assert "needs 2 nodes, and only 1 suits" in lab.refusal
    assert {row["where"]: row["obstacle"] for row in lab.explanation["rows"]} == {"n1": None, "n2": "lacks 2 GPUs"}
    assert any("no Gres=" in note for note in lab.explanation["notes"])

    lab.berth("check", node="n1")
    assert lab.json("why", "--nodes", 2, "--gpus", 2)["verdict"] == "can-run"
    text = lab.berth("run", "--nodes", 2, "--gpus", 2, "--", "sh", "-c", "echo $BERTH_JOB_ID; open-gpus").stdout
    (record,) = lab.settled(min(text.split("\n"), key=lambda line: not line.isdigit()))
    assert (record["state"], remembered(record)) == ("COMPLETED", opened(text))
    assert [gpu["host"] for gpu in record["gpus"]] == ["n1", "n1", "n2", "n2"]


def test_story_3_the_gpu_is_in_the_shell_and_in_its_steps(lab):
    script = "open-gpus; srun open-gpus; berth run -- open-gpus; berth run --gpus 1 -- printenv BERTH_GPU_UUIDS"
    text = lab.berth("shell", "--gpus", 1, "--", "sh", "-c", script).stdout
    (card,) = opened(text)
    assert text.count(card.uuid) == 4
    # Plain salloc does the same on the generated configuration.
    typed = "open-gpus; srun open-gpus </dev/null; exit\n"
    text = lab.run("env", "SHELL=/bin/sh", "salloc", "--gres=gpu:1", input=typed).stdout
    (card,) = opened(text)
    assert text.count(card.uuid) == 2


@pytest.mark.parametrize("option", ["--gres=gpu:1", "--gpus=1", "--gpus-per-task=1"])
def test_story_3_the_step_that_holds_the_gpu_is_named(lab, option):
    script = "srun bash -c 'touch holding$SLURM_JOB_ID; srun true'"
    job = lab.run("sbatch", "--parsable", "-n1", option, "--wrap", script).stdout.strip()
    until((lab.top / f"holding{job}").exists)
    answer = until(lambda: (said := lab.json("why", job))["help"] and said)
    assert f"step {job}.0 is a shell, and holds the GPUs" in answer["summary"]
    assert "use_interactive_step" in answer["help"]


def test_a_steps_name_is_not_taken_for_its_resources_or_for_another_step(lab):
    name = "x TresPerNode=none\nStepId=9.9 Name=bash"
    script = 'srun --overlap -J "$0" sleep 600 & srun --overlap --gres=gpu:0 bash -c "sleep 600"'
    job = lab.submit("--gpus", 1, "--array", "1-2", "--", "sh", "-c", script, name) + "_1"
    until(lambda: lab.json("why", job)["verdict"] == "running")
    answer = until(lambda: len((said := lab.json("why", job))["rows"]) > 1 and said)
    held = {row["where"].partition(" (")[2]: row["obstacle"] for row in answer["rows"]}
    assert held == {f"{name})": "holds its CPUs and GPUs, unless it has --overlap", "bash)": "holds its CPUs"}
    assert (len(answer["rows"]), "is a shell" in answer["summary"]) == (2, False)


def test_story_4_the_card_of_a_job_that_slurm_has_forgotten(lab):
    job = lab.submit("--gpus", 1, "--gpu-type", "A100", "--", "sh", "-c", "open-gpus; echo CUDA out of memory; exit 3")
    assert "FAILED with exit code 3" in lab.berth("wait", job, code=1).stderr
    assert "memory ran out" in lab.berth("why", job).stdout
    until(lambda: lab.run("scontrol", "show", "job", job, code=None).returncode, "Slurm to forget")
    (record,) = lab.settled(job)
    assert (record["state"], record["exit_code"], record["name"]) == ("FAILED", 3, "sh")
    assert remembered(record) == opened(lab.berth("logs", job).stdout)
    assert job in [each["job"] for each in lab.json("history", "--gpu", uuids(record)[0])]
    assert uuids(record)[0].lower() in lab.run("sacct", "-XnP", "-j", job, "-o", "AdminComment").stdout.lower()
    # Slurm itself would now run both.
    assert f"job {job} did not complete" in lab.berth("submit", "--after", job, "--", "true", code=1).stderr
    lab.berth("wait", lab.submit("--after", f"afternotok:{job}", "--", "true"))
    assert "knows no job 99999" in lab.berth("submit", "--after", 99999, "--", "true", code=1).stderr


def test_the_verbs_have_the_same_flags_and_json(lab):
    name = "a; $(touch pwned) | 'b'"
    running = lab.submit("--nodes", 2, "--gpus", 2, "--time", "90s", "--mem", "1G", "--name", name, "--", "sleep", 600)
    lab.started(running)
    waiting = lab.submit("--gpus", 1, "--", "printf", "%s", name)
    held = lab.submit("--hold", "--array", "1-2", "--", "true")
    until(lambda: lab.json("why", waiting)["summary"].endswith("what it needs"))
    rows = {row["job"]: row for row in lab.json("queue")}
    assert list(rows) == [running, waiting, f"{held}_1", f"{held}_2"]
    assert [rows[running][key] for key in ("name", "state", "gpu_count", "time_limit_seconds")] == [
        name,
        "RUNNING",
        2,
        120,
    ]
    assert rows[f"{held}_1"]["reason"] == "JobHeldUser"
    cards = lab.json("gpus")
    assert [(card["state"], card["job"]) for card in cards] == [("allocated", running)] * 4
    assert [card["uuid"] for card in cards] == uuids(rows[running])
    assert lab.json("status")["isolation"] == "cgroup"

    lab.berth("hold", waiting)
    lab.berth("cancel", running)
    lab.berth("release", "--all")
    assert lab.berth("logs", "-f", waiting).stdout == name
    lab.berth("wait", waiting, held)
    assert f"job {running} CANCELLED" in lab.berth("wait", code=1).stderr
    lab.berth("wait")
    assert [each["state"] for each in lab.settled(running)] == ["CANCELLED"]
    until(lambda: sorted(each["job"] for each in lab.settled(held)) == [f"{held}_1", f"{held}_2"])
    assert not (lab.top / "pwned").exists()
    assert "no job 9999" in lab.berth("cancel", 9999, code=1).stderr
    lab.berth("run", "--", "sh", "-c", "exit 7", code=7)


def test_slurm_reads_a_scripts_directives_itself(lab):
    script = '#!/bin/sh\n#SBATCH -J named --gpus=3 --signal=USR1@5 -o %x.txt\necho "$1" $SLURM_JOB_NUM_NODES\n'
    job = lab.submit("-", "two words", input=script.replace("-J named ", ""))
    assert lab.berth("logs", "-f", job).stdout == "two words 2\n"
    (lab.top / "job.sh").write_text(script.replace("=3", "=5"))
    assert "at most 4" in lab.berth("submit", "job.sh", code=1).stderr


def test_each_attempt_of_a_requeued_job_keeps_its_cards(lab):
    job = lab.submit("--gpus", 1, "--", "sh", "-c", '[ -n "$SLURM_RESTART_COUNT" ] || sleep 600')
    lab.started(job)
    lab.run("scontrol", "requeue", job)
    until(lambda: lab.json("history", job)[0]["end"])
    assert lab.json("history", job)[0]["state"] != "COMPLETED"
    lab.berth("wait", job)
    attempts = [(each["attempt"], each["state"], len(each["gpus"])) for each in lab.settled(job)]
    assert attempts == [(0, "REQUEUED", 1), (1, "COMPLETED", 1)]


def test_a_cards_index_means_the_same_to_every_verb(lab):
    lab.berth("run", "--nodes", 2, "--gpus", 2, "--", "true")
    cards = until(lambda: all(each["uuid"] for each in lab.json("gpus")) and lab.json("gpus"))
    assert any(card["index"] != card["slurm_index"] for card in cards)
    shown = {row.split()[2]: row.split()[0] for row in lab.berth("gpus").stdout.splitlines()[1:]}
    assert shown == {card["uuid"]: f"{card['host']}:{card['index']}" for card in cards}
    for uuid, name in shown.items():
        assert lab.json("history", "--gpu", name) == lab.json("history", "--gpu", uuid)
        assert uuid[:12] in lab.berth("drain", name).stderr
        lab.berth("resume", name)
    until(lambda: {card["state"] for card in lab.json("gpus")} == {"free"}, "the nodes to answer again")


def test_a_node_that_an_administrator_drained_is_not_resumed(lab):
    lab.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new disk")
    assert "for another reason: new disk" in lab.berth("resume", "n1:0", code=1).stderr
    lab.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    until(lambda: {card["state"] for card in lab.json("gpus")} == {"free"}, "the node to answer again")


def test_a_sites_own_admin_comment_is_kept(lab):
    comments = {}
    for own in "ticket 7", "Ticket 8":
        job = lab.submit("--gpus", 1, "--hold", "--", "true")
        lab.run("scontrol", "update", f"JobId={job}", f"AdminComment={own}")
        lab.berth("release", job)
        lab.berth("wait", job)
        comments[own] = job
        until(lambda job=job: "COMPLETED" in lab.run("sacct", "-XnP", "-j", job, "-o", "State").stdout)
    until(lambda: "that sacctmgr would alter" in lab.berth("history", "sync", code=None).stderr)
    lab.settled(comments["ticket 7"])
    now = {own: lab.run("sacct", "-XnP", "-j", job, "-o", "AdminComment").stdout for own, job in comments.items()}
    assert now["ticket 7"].startswith("ticket 7 gpus=n")
    assert now["Ticket 8"] == "Ticket 8\n"


def test_a_node_that_dies_before_its_epilog(lab):
    job = lab.submit("--gpus", 1, "--no-requeue", "-w", "n2", "--", "sleep", 600)
    cards = uuids(lab.started(job))
    lab.run("sh", "-c", "kill -KILL $(cat /run/slurmd-n2.pid)")
    lab.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=power")
    (record,) = lab.settled(job)
    assert (record["state"], uuids(record)) == ("NODE_FAIL", cards)
    assert [card["state"] for card in lab.json("gpus")] == ["free", "free", "node-down", "node-down"]
    assert not (lab.top / "home/hook.log").exists()


def test_a_name_with_line_breaks_forges_no_row(lab):
    name = "x\n" + "|".join(["999", "999", "RUNNING", "None", "bob", "N/A", "N/A", "1", "1", "1", "1", "forged"])
    job = lab.submit("--hold", "--name", name, "--", "true")
    assert [(row["job"], row["name"]) for row in lab.json("queue")] == [(job, name)]


def test_each_task_of_an_array_gets_its_own_admin_comment(lab):
    job = lab.submit("--gpus", 1, "--array", "1-2", "--output", "/dev/null", "--", "sleep", 2)
    lab.berth("wait", job)
    for record in until(lambda: len(found := lab.settled(job)) == 2 and found):
        comment = lab.run("sacct", "-XnP", "-j", record["job"], "-o", "AdminComment").stdout
        assert comment.strip().lower() == f"gpus={record['host']}:{uuids(record)[0]}".lower()


def test_setup_refuses_slurms_own_list_of_cards(lab):
    (lab.top / "all.json").write_text(lab.berth("gpus", "--json").stdout)
    refusal = lab.berth("setup", "slurm", "--out", "unused", "--cards", "all.json", code=2).stderr
    assert "--engine local" in refusal
