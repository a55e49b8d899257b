"""Getting into a running job: `attach`, `srun --jobid` and `shell --detach`."""

import shutil
import signal
from pathlib import Path

import pytest

from harness import Terminal, after, alive, finish, kill, parent_of, until, uuids


def test_a_command_runs_with_the_jobs_cards_folder_and_environment(berth):
    berth.submit("--gpus", 1, *after("go"))
    (berth.folder / "sub").mkdir()
    job = berth.submit("--gpus", 2, "-D", "sub", *after("../go"), env={"V": "the job's"})
    kill(berth.daemon())
    script = 'echo "$BERTH_JOB_ID $BERTH_GPU_UUIDS $V $PWD $(cat)"; echo err >&2; exit 3'
    result = berth("attach", job, "--", "sh", "-c", script, input="in", code=3, env={"V": "mine"})
    assert result.stdout == f"{job} {','.join(uuids(berth.record(job)))} the job's {berth.folder}/sub in\n"
    assert result.stderr == "err\n"
    assert "command not found" in berth("attach", job, "--", "absent", code=127).stderr
    step = berth("attach", job, "--", "berth", "run", "--gpus", 1, "--", "sh", "-c", "echo $BERTH_GPU_UUIDS").stdout
    assert step.strip() in uuids(berth.record(job))
    berth.write("go")
    assert berth.ended(job)["state"] == "COMPLETED"


def test_only_a_running_task_can_be_entered(berth):
    berth("run", "--", "true")
    berth.submit("--hold", "true")
    berth.submit("--array", "4-5%1", *after("go"))
    for job, cause in (
        (1, "has ended"),
        (2, "has not started"),
        (3, "such as 3_4"),
        ("3_5", "not started"),
        (9, "no job"),
    ):
        assert cause in berth("attach", job, "--", "true", code=125).stderr
    assert berth("attach", "3_4", "--", "printenv", "BERTH_ARRAY_TASK_ID").stdout == "4\n"


@pytest.mark.parametrize("ending", ["the job", "the supervisor", "the command"])
def test_what_was_attached_does_not_outlive(berth, ending):
    job = berth.submit("--gpus", 1, "sh", "-c", "echo $$ >job; " + after("go")[2])
    guest = berth.start("attach", job, "--", "sh", "-c", "echo $$ >guest; exec sleep 600")
    pid = int(berth.read("guest"))
    if ending == "the job":
        berth.write("go")
    elif ending == "the supervisor":
        kill(parent_of(int(berth.read("job"))))
    else:
        guest.send_signal(signal.SIGKILL)
    result = finish(guest, None)
    until(lambda: not alive(pid))
    if ending == "the command":
        assert berth.queue() == {job: "RUNNING"}
    else:
        assert f"job {job} has ended" in result.stderr
        assert berth.ended(job)["state"] == ("COMPLETED" if ending == "the job" else "LOST")


def test_a_shell_gets_a_terminal_and_does_not_keep_the_job_from_ending(berth):
    berth.configure('kill_wait = "1h"')
    job = berth.submit("--gpus", 1, *after("go"))
    terminal = Terminal(berth, "attach", job, rows=30, columns=100)
    assert terminal.ask("stty size; echo $BERTH_JOB_ID") == f"30 100\n{job}"
    berth.write("go")
    berth("wait", job)
    terminal.expect(f"job {job} has ended")


def test_srun_enters_a_job_by_its_id_as_a_step(berth, sh):
    sh(f"sbatch -a 7-8 --gres=gpu:2 --wrap '{after('go')[2]}'")
    line = "mkdir sub; cd sub; V=mine srun --jobid=3 -n2 -l --gpus-per-task=1 "
    line += "sh -c 'echo $BERTH_JOB_ID $V ${PWD##*/} $CUDA_VISIBLE_DEVICES'"
    assert sorted(sh(line).splitlines()) == ["0: 1_8 mine sub 2", "1: 1_8 mine sub 3"]
    assert sh("srun --jobid=1_7 srun --jobid=1_8 --overlap printenv SLURM_JOB_ID") == "3"
    assert "there is no job 99" in sh("srun --jobid=99 true", code=1)


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_detached_shell_survives_its_connection_and_ends_as_it_exits(berth):
    blocker = berth.submit("--gpus", 4, *after("go"))
    job = berth("shell", "--detach", "--gpus", 1, "--", "bash", "--norc", "-s", "a;").stdout.strip()
    assert "needs a terminal" in berth("attach", job, code=125).stderr
    first = Terminal(berth, "attach", job)
    first.expect(f"job {job} is waiting")
    berth("cancel", blocker)
    first.expect("bash-")
    first.type('kept=$$; echo "$1 $BERTH_GPU_UUIDS ${TMUX%%/socket*}" >said\n')
    argument, card, folder = berth.read("said").split()
    assert (argument, [card]) == ("a;", uuids(berth.record(job)))
    assert Path(folder).stat().st_mode & 0o077 == 0
    first.hang_up()
    until(lambda: first.process.poll() is not None)
    kill(berth.daemon())

    assert berth("attach", job, "--", "printenv", "BERTH_JOB_ID").stdout == f"{job}\n"
    second = Terminal(berth, "attach", "last")
    second.expect("kept=")
    second.type('[ "$kept" = $$ ] && exit 5\n')
    assert (berth.ended(job)["exit_code"], Path(folder).exists()) == (5, False)
    assert "was interactive" in berth("rerun", job, code=1).stderr
