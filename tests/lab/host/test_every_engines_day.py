"""Sweeps, reruns, updates, notices and getting into a job, on each engine."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager

import pytest

from harness import after, finish, opened, remembered, take_terminal, until

VALUES = ["plain", "a b", "$(touch pwned)", "it's\r\n#$ -l x\n#SBATCH --bad"]


@pytest.fixture
def work(lab, request):
    """A folder that every user may write to, from every host."""
    folder = lab.top / request.node.name[:30].replace("[", "-") / lab.name
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    return folder


@contextmanager
def without_verifier(lab):
    if lab.name == "sge":
        lab.admin("cd /tmp; qconf -sconf | sed 1d >global.was; sed '/^jsv_url/s/ .*/ none/' global.was >global")
        lab.admin("qconf -Mconf /tmp/global")
    yield
    if lab.name == "sge":
        lab.admin("cd /tmp; mv global.was global; qconf -Mconf global")


def text_of(path, lines=1):
    until(lambda: path.exists() and path.read_text().count("\n") >= lines, f"{lines} lines in {path}")
    return path.read_text()


def test_a_sweep_is_shown_explained_and_its_failures_run_again(lab, work):
    script = work / "job.py"
    script.write_text(
        "#!/usr/bin/python3\n#SBATCH --job-name=swept\nimport json, os, sys\n"
        "print(json.dumps([sys.argv[1], os.environ['BERTH_ARRAY_TASK_COUNT'], os.environ['V']]))\n"
        "if sys.argv[2] != '1' and not os.path.exists('mended'): sys.exit('KeyError: ' + sys.argv[2])\n"
    )
    (work / "runs.csv").write_text("v,n\nplain,2\na b,3\n$(touch pwned),1\nlast,4\n")
    options = ["--gpus", 1, "-D", work, "-o", "logs/%A/%a/out", "--param-file", work / "runs.csv"]
    job = lab.run("env", "V=first", "berth", "submit", *options, script, "{v}", "{n}").stdout.strip()
    lab.berth("wait", job, code=1)
    assert json.loads(lab.berth("logs", f"{job}_3").stdout) == ["$(touch pwned)", "4", "first"]
    assert lab.berth("logs", "last").stdout.count("==> ") == 4
    (group,) = lab.json("why", "last")["failures"]
    assert (group["tasks"], "KeyError" in group["cause"]) == (f"{job}_[1-2,4]", True)

    shown = lab.json("show", f"{job}_2")
    assert (shown["command"], shown["parameters"]) == ([str(script), "a b", "3"], {"v": "a b", "n": "3"})
    assert (shown["state"], shown["workdir"], shown["gpu_count"]) == ("FAILED", str(work), 1)
    assert (shown["output"], len(shown["gpus"])) == (f"{work}/logs/{job}/2/out", 1)

    script.unlink()
    (work / "mended").touch()
    again = lab.berth("rerun", job, "--failed", "--gpus", 2).stdout.strip()
    lab.berth("wait", again)
    assert lab.json("show", again)["tasks"] == {"completed": 3, "failed": 0, "stopped": 0, "running": 0, "waiting": 0}
    assert json.loads(lab.berth("logs", f"{again}_4").stdout) == ["last", "4", "first"]
    assert len(lab.json("show", f"{again}_1")["gpus"]) == 2


def test_values_and_lines_arrive_byte_for_byte(lab, work):
    job = lab.submit("-D", work, "--param", "v=" + ",".join(VALUES), "sh", "-c", "printf %s {v} >$BERTH_ARRAY_TASK_ID")
    (work / "lines").write_text("# none\necho one >one\n\necho 'two' | tr o 0 >two\n")
    lab.berth("wait", job, lab.submit("-D", work, "--commands", work / "lines"))
    assert [(work / str(index)).read_bytes().decode() for index in (1, 2, 3, 4)] == VALUES
    assert (text_of(work / "one"), text_of(work / "two"), (work / "pwned").exists()) == ("one\n", "tw0\n", False)
    if lab.name != "local":
        assert "cannot fill in" in lab.berth("submit", "--param", "v=1", "-o", "{v}", "echo", "{v}", code=1).stderr


def test_a_waiting_job_is_updated_and_a_running_one_as_far_as_the_engine_can(lab, work):
    job = lab.submit("--hold", "-D", work, "--gpus", 1, "--time", 5, "sh", "-c", "open-gpus; " + after("go")[2])
    lab.berth("update", job, "--name", "renamed", "-o", work / "new")
    if lab.name == "sge":
        for change in ["--gpus", 2], ["--time", 10]:
            assert "behind its verifier's back" in lab.berth("update", job, *change, code=1).stderr
    with without_verifier(lab):
        lab.berth("update", "last", "--gpus", 2, "--time", "+5")
    (row,) = lab.json("queue")
    assert (row["name"], row["gpu_count"], row["time_limit_seconds"]) == ("renamed", 2, 600)
    assert "has run out" in lab.berth("wait", "--timeout", "1s", code=1).stderr

    lab.berth("release", "--name", "renamed")
    # The wrapper on Grid Engine gives what the verifier, which has been put back, wrote down.
    cards = 1 if lab.name == "sge" else 2
    assert len(opened(text_of(work / "new", cards))) == cards
    until(lambda: lab.json("queue")[0]["state"] == "RUNNING")
    if lab.name == "sge":
        assert "cannot change the time limit of a running job" in lab.berth("update", job, "-t+1h", code=1).stderr
    else:
        lab.berth("update", job, "--time", "+1h")
        assert lab.json("show", job)["time_limit_seconds"] == 4200
    lab.berth("cancel", "--name", "renamed")
    lab.berth("wait", job, code=1)
    assert "has ended" in lab.berth("update", job, "--time", 1, code=1).stderr


def test_notices_come_once_and_hold_no_card(lab, work):
    note = 'echo "$BERTH_EVENT $BERTH_JOB_ID $BERTH_JOB_STATE $BERTH_EXIT_CODE [$CUDA_VISIBLE_DEVICES]" >>notes'
    task = "until [ -s notes ]; do sleep 0.1; done; exit $((BERTH_ARRAY_TASK_ID * 3 - 3))"
    options = ["-D", work, "--gpus", 1, "--array", "1-2", "--notify", note, "--notify-on", "start,fail,idle"]
    result = lab.berth("submit", *options, "sh", "-c", task)
    job = result.stdout.strip()
    assert ("no notice for idle" in result.stderr) == (lab.name != "local")
    assert text_of(work / "notes", 2) == f"start {job} RUNNING  []\nfail {job} FAILED 3 []\n"
    assert lab.json("show", "last")["job"] == job


def test_a_limit_that_is_near_is_told_of(lab, work):
    options = ["-D", work, "--time", "30s", "--notify", "echo $BERTH_EVENT >notes", "--notify-on", "limit"]
    lab.berth("wait", lab.submit(*options, "sh", "-c", "until [ -s notes ]; do sleep 0.1; done"))
    assert text_of(work / "notes") == "limit\n"


def test_a_running_job_is_entered(lab, work):
    lab.submit("--gpus", 1, "sleep", 600)
    job = lab.submit("-D", work, "--gpus", 2, "sh", "-c", "open-gpus >cards; sleep 600")
    cards = opened(text_of(work / "cards", 2))
    until(lambda: lab.json("show", job)["state"] == "RUNNING")
    script = "open-gpus; echo $BERTH_JOB_ID $PWD; exit 3"
    if lab.name == "sge":
        assert "cannot start a process inside" in lab.berth("attach", job, "--", "true", code=125).stderr
        return
    output = lab.berth("attach", job, "--", "sh", "-c", script, code=3).stdout
    assert (opened(output), output.splitlines()[-1]) == (cards, f"{job} {work}")


def test_a_detached_shell_is_joined(lab, work):
    job = lab.berth("shell", "--detach", "-D", work, "--gpus", 1, "--", "sh", "-c", "touch up; exec sh").stdout.strip()
    until((work / "up").exists)
    record = until(lambda: (shown := lab.json("show", job))["gpus"] and shown)
    place = {"host": record["gpus"][0]["host"]} if lab.name == "sge" else {}
    master, slave = pty.openpty()
    streams = {"stdin": slave, "stdout": slave, "stderr": slave, "start_new_session": True, "preexec_fn": take_terminal}
    joined = subprocess.Popen(lab.command("env", "TERM=xterm", "berth", "attach", job, **place), env=lab.env, **streams)
    os.close(slave)
    shown = b""
    while b"[0] " not in shown:
        shown += os.read(master, 4096)
    os.write(master, b"open-gpus >cards; exit 4\n")
    assert opened(text_of(work / "cards")) == remembered(record)
    assert "exit code 4" in lab.berth("wait", job, code=1).stderr
    os.close(master)
    finish(joined, None)


def test_an_array_may_have_any_indices(lab):
    job = lab.submit("--array", "1,2,5,9-10", "true")
    lab.berth("wait", job)
    assert lab.json("show", job)["tasks"]["completed"] == 5
