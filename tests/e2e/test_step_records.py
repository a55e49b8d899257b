"""What history, `why`, `suspects` and `sacct` know of the steps of a job on the local queue."""

import json

import pytest

from harness import after, kill, parent_of, until

TASK = """
echo $BERTH_GPU_UUIDS >cards-$1
until [ -e cards-good ] && [ -e cards-bad ] && [ -e cards-crash ]; do sleep 0.02; done
case $1 in bad) exit 3 ;; crash) kill -SEGV $$ ;; esac
"""


@pytest.mark.parametrize("launcher", ["berth run", "berth slurm srun"])
def test_each_step_has_its_own_cards_and_outcome(berth, sh, launcher):
    berth.write("task", TASK)
    name_option = "--name" if launcher == "berth run" else "--job-name"
    script = f"for name in good bad crash; do {launcher} --gpus 1 {name_option} $name sh task $name & done; wait"
    job = berth.submit("--gpus", 3, "--", "sh", "-c", script)
    record = berth.ended(job)
    steps = {step["name"]: step for step in record["steps"]}
    assert (record["state"], [step["step"] for step in record["steps"]]) == ("COMPLETED", ["0", "1", "2"])
    assert {name: (step["state"], step["exit_code"], step["gpus"][0]["uuid"]) for name, step in steps.items()} == {
        "good": ("COMPLETED", 0, berth.read("cards-good")),
        "bad": ("FAILED", 3, berth.read("cards-bad")),
        "crash": ("FAILED", 139, berth.read("cards-crash")),
    }
    bad = f"{job}.{steps['bad']['step']}"
    assert (berth.record(bad)["exit_code"], berth.record(bad)["gpus"]) == (3, steps["bad"]["gpus"])
    assert f"step {bad} is FAILED with exit code 3" in berth("why", bad).stdout
    assert f"its step {bad} on " in berth("why", job).stdout
    assert bad in berth("history", job).stdout
    assert f"history has no step {job}.7" in berth("why", f"{job}.7", code=1).stderr
    failures = {card["uuid"]: card["failures"] for card in berth.json("suspects")}
    assert [failures[berth.read(f"cards-{name}")] for name in ("good", "bad", "crash")] == [0, 1, 1]
    assert (
        sh(f"sacct -nP -j {bad} -o jobid,jobname,state,exitcode,gpuuuids")
        == f"{bad}|bad|FAILED|3:0|{berth.read('cards-bad')}"
    )
    assert sh(f"sacct -nP -j {job} -o jobid").split() == [job, *(f"{job}.{step}" for step in ("batch", 0, 1, 2))]


def test_steps_survive_export_and_import(berth, either_store):
    berth.sh("berth run --gpus 1 --name 'a\tb' false; berth run true", "--gpus", 2)
    berth("history", "sync")
    (record,) = berth.json("history")
    assert [len(step["gpus"]) for step in record["steps"]] == [1, 2]
    unseen = {"step": "2", "name": None, "state": "UNKNOWN", "gpus": None}
    berth("history", "import", "-", input=json.dumps({**record, "steps": [unseen]}))
    steps = berth.record("1")["steps"]
    assert (steps[:2], steps[2]["gpus"]) == (record["steps"], None)


@pytest.mark.parametrize("victim", ["daemon", "supervisor"])
def test_steps_are_shown_while_they_run_and_kept_through_a_crash(berth, victim):
    job = berth.submit(
        "--gpus", 2, "--", "sh", "-c", f"echo $$ >pid; berth run --gpus 1 false; berth run sh -c '{after('go')[2]}'"
    )
    until(lambda: [step["state"] for step in berth.record(job)["steps"]] == ["FAILED", "RUNNING"])
    kill(berth.daemon() if victim == "daemon" else parent_of(int(berth.read("pid"))))
    if victim == "daemon":
        berth.write("go")
    first, second = berth.ended(job)["steps"]
    assert (first["state"], second["state"] == "COMPLETED", second["state"] == "RUNNING") == (
        "FAILED",
        victim == "daemon",
        False,
    )
    berth("stop")
    assert list((berth.home / "run").iterdir()) == []


def test_a_step_that_is_stopped_has_not_failed(berth):
    graceful = 'sh -c "trap \\"exit 1\\" TERM; echo >up; sleep 600 & wait"'
    job = berth.submit("--gpus", 2, "--", "sh", "-c", f"berth run -G1 --time 1s sleep 600; berth run -G1 {graceful}; :")
    berth.read("up")
    berth("cancel", job)
    assert [step["state"] for step in berth.ended(job)["steps"]] == ["TIMEOUT", "CANCELLED"]


def test_a_step_keeps_its_exit_code_under_a_parent_that_ignores_sigchld(berth):
    berth.sh("env --ignore-signal=CHLD berth run sh -c 'exit 7'", "--gpus", 1, code=7)
    assert [step["exit_code"] for step in berth.record("1")["steps"]] == [7]


def test_a_job_cannot_give_a_step_a_card_that_it_does_not_have(berth):
    other = berth.json("gpus")[3]["uuid"]
    berth.sh(f"printf '\\n0\\tFAILED\\t1\\t-\\t1\\t2\\t{other}\\tx\\nnonsense\\n' >>$BERTH_ALLOCATION", "--gpus", 1)
    assert [step["gpus"] for step in berth.record("1")["steps"]] == [None]


def test_a_jobs_account_and_partition_are_recorded(berth, sh):
    sh("sbatch --wait -A physics -p gpu --wrap true; sbatch --wait --wrap true")
    assert [each["job"] for each in berth.json("history", "--account", "physics", "--partition", "gpu")] == ["1"]
