"""`berth shell` on a real terminal, and `berth run` inside a job."""

import termios

from harness import Terminal, after, alive, kill, stat_fields, until, uuids


def test_the_gpu_is_visible_in_the_shell_and_in_each_step_and_nothing_hangs(berth):
    berth.submit("--gpus", 3, "--", *after("never"))
    terminal = Terminal(berth, "shell", "--gpus", 1)
    terminal.expect("job 2 has started with simulated GPU 3")
    show = "printenv CUDA_VISIBLE_DEVICES BERTH_GPU_UUIDS BERTH_JOB_ID"
    expected = ["3", *uuids(berth.record(2)), "2"]
    for prefix in "", "berth run --", "berth run --gpus 1 --", "berth run -G1 -- berth run -G1 --", "berth shell --":
        assert terminal.ask(f"{prefix} {show}").split() == expected
    terminal.type("exit 5\n")
    assert terminal.process.wait(60) == 5
    assert termios.tcgetattr(terminal.slave) == terminal.modes_before
    assert [record["job"] for record in berth.json("history")] == ["1", "2"]


def test_the_shell_follows_the_window_size(berth):
    terminal = Terminal(berth, "shell", rows=30, columns=100)
    terminal.expect("has started")
    assert terminal.ask("stty size </dev/tty") == "30 100"
    terminal.resize(50, 132)
    until(lambda: terminal.ask("stty size") == "50 132")


def test_ctrl_c_and_ctrl_z_reach_the_command_in_the_shell(berth):
    terminal = Terminal(berth, "shell", "--gpus", 1)
    terminal.expect("has started")
    terminal.type("berth run --gpus 1 -- sh -c 'echo $$ >pid; exec sleep 600'\n")
    pid = int(berth.read("pid"))
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    until(lambda: stat_fields(pid)[0] == "S")
    terminal.type("\x03")
    until(lambda: not alive(pid))
    assert terminal.ask("berth run --gpus 1 -- echo free again") == "free again"
    assert berth.queue() == {"1": "RUNNING"}


def test_a_hang_up_ends_the_job_and_all_that_it_started(berth):
    terminal = Terminal(berth, "shell", "--gpus", 4)
    terminal.expect("has started")
    terminal.ask("nohup sleep 600 >/dev/null 2>&1 & echo $! >pid")
    terminal.hang_up()
    terminal.process.wait(60)
    berth("run", "--gpus", 4, "--", "true")
    assert not alive(int(berth.read("pid")))


def test_a_shell_ends_at_its_time_limit_and_shows_its_last_output(berth):
    berth.configure('kill_wait = "10m"')
    terminal = Terminal(berth, "shell", "--time", "1s")
    terminal.expect("TIMEOUT")
    terminal = Terminal(berth, "run", "--pty", "--", "seq", 20000)
    terminal.expect("19999\r\n20000\r\n")
    assert terminal.process.wait(60) == 0


def test_ctrl_z_suspends_a_plain_run_with_its_job(berth):
    terminal = Terminal(berth, "shell")
    terminal.expect("has started")
    terminal.type("env -u BERTH_ALLOCATION berth run -G1 -- sh -c 'echo $$ >pid; read word; echo got $word'\n")
    pid = int(berth.read("pid"))
    until(lambda: berth.queue().get("2") == "RUNNING")
    terminal.type("\x1a")
    until(lambda: stat_fields(pid)[0] == "T")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    until(lambda: stat_fields(pid)[0] == "S")
    terminal.type("it\n")
    terminal.expect("got it")


def test_a_shell_without_a_terminal_reads_its_input(berth):
    assert berth("shell", "--gpus", 2, input="echo $CUDA_VISIBLE_DEVICES", env={"SHELL": "/bin/sh"}).stdout == "0,1\n"


def test_parallel_steps_get_different_cards(berth):
    berth.write("step", "echo $BERTH_GPU_UUIDS >>cards; until [ $(wc -l <cards) = 3 ]; do sleep 0.02; done")
    berth.sh("for i in 1 2 3; do berth run --gpus 1 -- sh step & done; wait", "--gpus", 3)
    assert sorted(berth.read("cards").split()) == sorted(uuids(berth.record(1)))


def test_more_steps_than_cards_take_turns(berth):
    berth.write(
        "step",
        "cards=$(echo $CUDA_VISIBLE_DEVICES | tr , ' '); mkdir $cards && sleep 0.03 && rmdir $cards && echo ok",
    )
    script = "for n in 1 2 1 3 2 1 1 3 2 1 2 1; do berth run --gpus $n -- sh step & done; wait"
    assert berth.sh(script, "--gpus", 3).split() == ["ok"] * 12


def test_a_step_without_cards_of_its_own_never_waits(berth):
    script = (
        f"berth run --gpus 2 -- sh -c 'touch held; {after('go')[2]}' & {after('held')[2]}; "
        "berth run -- printenv CUDA_VISIBLE_DEVICES; berth run --gpus 0 -- printenv CUDA_VISIBLE_DEVICES; touch go"
    )
    assert berth.sh(script, "--gpus", 2) == "0,1\n\n"


def test_a_step_that_cannot_fit_is_refused_at_once(berth):
    result = berth("run", "--gpus", 1, "--", "berth", "run", "--gpus", 2, "--", "true", code=125)
    assert "job 1 has 1 GPU" in result.stderr
    assert "berth submit" in result.stderr


def test_a_step_has_its_own_exit_code_time_limit_and_output(berth):
    script = "berth run -G1 -o out -- sh -c 'echo a; exit 4'; echo $?; berth run -t 1s -- sleep 600; echo $?"
    assert berth.sh(script, "--gpus", 1).split() == ["4", "143"]
    assert berth.read("out") == "a"
    assert berth.sh("mkdir sub; berth run --chdir sub -- printenv PWD") == f"{berth.folder}/sub\n"
    assert "a step cannot be an array" in berth.sh("berth run --array 1-2 -- true 2>&1 || true")


def test_steps_need_no_daemon(berth):
    berth.submit("--gpus", 1, "--", *after("go", "berth run --gpus 1 -- echo step >out"))
    kill(berth.daemon())
    berth.write("go")
    assert berth.read("out") == "step"
    assert "not running" in berth("stop").stderr


def test_variables_left_over_from_an_ended_job_make_no_step(berth):
    stale = dict(line.split("=", 1) for line in berth.sh("env | grep ^BERTH_", "--gpus", 1).splitlines())
    assert berth.sh("echo $BERTH_JOB_ID $CUDA_VISIBLE_DEVICES", "--gpus", 2, env=stale) == "2 0,1\n"
