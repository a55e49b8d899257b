"""Each mistake gets a message that names the cause, and no accepted job is lost."""

import os
import socket
import sqlite3
import struct
from contextlib import closing, suppress

import pytest

from harness import after


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--gpus", 5], 1, "this machine has 4 GPUs: 4 x GPU (40G, simulated)"),
        (["--gpu-type", "h100"], 1, "of type 'h100' can never run"),
        (["--gpu-mem", "41G"], 1, "with at least 41G can never run"),
        (["--cpus", 99999], 1, "99999 CPUs can never run"),
        (["--mem", "999T"], 1, "of memory can never run"),
        (["--nodes", 2], 1, "one machine"),
        (["--gpsu", 1], 2, "did you mean --gpus?"),
        (["--gpus", -1], 2, "--gpus: '-1' is not a whole number"),
        (["--time", "soon"], 2, "--time: 'soon' is not a duration"),
        (["--array", "0-999999999"], 1, "the limit is 100000"),
        (["--name", "n" * 257], 1, "the limit is 256 bytes"),
        (["--output", "/dev/null/logs/out"], 1, "cannot write the output file /dev/null/logs/out: Not a directory"),
        (["--output", "."], 1, "Is a directory"),
        (["--chdir", "absent"], 1, "cannot enter the folder"),
        (["--engine", "pbs"], 2, "'pbs' is not an engine"),
        (["--array", "1-x"], 2, "'1-x' is not an array"),
        (["--signal", "USR1@5"], 2, "--signal needs a time limit"),
        (["--input", "absent"], 1, "cannot read the input file"),
        (["--container", "x"], 1, "--container is not supported"),
    ],
)
def test_a_bad_request_is_refused_at_once(berth, arguments, code, cause):
    result = berth("submit", *arguments, "--", "true", code=code)
    assert cause in result.stderr
    assert result.stdout == ""
    assert berth.queue() == {}


def test_run_keeps_its_own_failures_apart_from_the_commands(berth):
    berth.write("plain", "echo")
    assert "can never run" in berth("run", "--gpus", 5, "--", "true", code=125).stderr
    assert "runs once" in berth("run", "-n", 4, "--", "true", code=125).stderr
    assert "'pyhton': command not found" in berth("run", "--", "pyhton", code=127).stderr
    assert "write ./plain" in berth("run", "--", "plain", code=127).stderr
    assert "Permission denied" in berth("run", "--", "./plain", code=126).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sumbit"], "did you mean `berth submit`?"),
        (["history", "exprot"], "did you mean `berth history export`?"),
        (["cancel"], "job ids, --name or --all"),
        (["cancel", "1x"], "not a job id"),
        (["queue", "extra"], "unexpected argument"),
        (["submit", "python", "train.py"], "put -- before it"),
        ([], "usage: berth COMMAND"),
        (["submit"], "no script or command"),
        (["why"], "no job, script or request"),
        (["hook"], "name a hook"),
        (["setup", "pbs"], "one of cryosparc, service, sge, slurm, slurm-commands"),
        (["setup", "service"], "--out must name a folder"),
        (["setup", "sge", "--out", "x"], "name the hosts that have GPUs"),
        (["setup", "sge", "--out", "x", "--host", "a"], "is not a host and its number of GPUs"),
        (["setup", "sge", "--out", "x", "--host", "a[1-2]:1", "a2:4"], "names a2 twice"),
    ],
)
def test_bad_usage_exits_with_2(berth, arguments, cause):
    assert cause in berth(*arguments, code=2).stderr


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ("[{", "is not JSON"),
        ("{}", "must hold a list of cards"),
        ('[{"modell": "A100"}]', "unknown key 'modell'"),
        ('[{"uuid": "GPU-1"}, {"uuid": "GPU-1"}]', "two cards have the UUID GPU-1"),
    ],
)
def test_a_faulty_list_of_simulated_cards_is_explained(berth, cards, cause):
    assert cause in berth("gpus", env={"BERTH_SIMULATE": str(berth.write("cards.json", cards))}, code=2).stderr


def test_every_command_has_help(berth):
    listed = [line[2:17].split() for line in berth("--help").stdout.splitlines() if line.startswith("  ")]
    assert len(listed) > 10
    for command in listed:
        assert f"usage: berth {' '.join(command)}" in berth(*command, "--help").stdout


def test_what_goes_missing_while_a_job_waits_is_its_reason(berth):
    berth.write("program", "#!/bin/sh").chmod(0o755)
    (berth.folder / "logs").mkdir()
    no_program = berth.submit("--hold", "--", "./program")
    no_output = berth.submit("--hold", "--output", "logs/%j", "--", "touch", "ran")
    (berth.folder / "program").unlink()
    (berth.folder / "logs").rmdir()
    berth.write("logs")
    berth("release", "--all")
    assert berth.ended(no_program)["exit_code"] == 127
    assert "cannot run './program': No such file" in berth("logs", no_program).stdout
    assert f"cannot write {berth.folder}/logs/2: Not a directory" in berth("wait", no_output, code=1).stderr
    assert not (berth.folder / "ran").exists()


def test_an_output_that_blocks_holds_up_only_its_own_job(berth):
    os.mkfifo(berth.folder / "fifo")
    stuck = berth.submit("-G1", "--output", "fifo", "--", "true")
    berth("run", "--", "true")
    berth("cancel", stuck)
    assert berth.ended(stuck)["state"] == "CANCELLED"


def test_a_job_that_blocks_before_its_command_keeps_its_time_limit_or_runs_late(berth):
    for name in "never", "later":
        os.mkfifo(berth.folder / name)
    stuck = berth.submit("--time", "2s", "--output", "never", "--", "true")
    late = berth.submit("--output", "later", "--", "echo", "ran")
    assert berth.ended(stuck)["state"] == "TIMEOUT"
    assert (berth.folder / "later").read_text() == "ran\n"
    assert berth.ended(late)["state"] == "COMPLETED"


@pytest.mark.parametrize("count", [999, 100_000])
def test_a_script_without_its_first_line_takes_any_number_of_arguments(berth, count):
    berth.write("bare", "echo $#\n").chmod(0o755)
    job = berth.submit("--", "./bare", *["a"] * count)
    berth("wait", job)
    assert berth("logs", job).stdout == f"{count}\n"


def test_sizes_have_stated_limits(berth):
    assert "the limit of 4M" in berth("submit", "/dev/zero", code=1).stderr
    variables = {f"BIG{number}": "x" * 100_000 for number in range(11)}
    assert "the limit is 1M" in berth("submit", "--", "true", env=variables, code=1).stderr
    del variables["BIG0"]
    berth.write("large.sh", "#!/bin/sh\necho ${#BIG9}\n" + "#" * 4_000_000)
    assert berth("logs", "-f", berth.submit("large.sh", env=variables)).stdout == "100000\n"


def test_an_unusable_home_is_explained(berth):
    assert "socket path" in berth("status", env={"BERTH_HOME": str(berth.folder / ("x" * 120))}, code=1).stderr
    assert "not a folder" in berth("status", env={"BERTH_HOME": str(berth.write("file"))}, code=1).stderr
    berth.home.mkdir()
    berth.home.chmod(0o777)
    assert "other users can write" in berth("status", code=1).stderr


def test_a_fault_in_the_settings_has_a_line(berth):
    berth.configure("\ncpu = 4\n")
    assert "berth.toml:2: unknown setting 'cpu'" in berth("queue", code=2).stderr
    assert "berth.toml:2: unknown setting 'cpu'" in berth("check", berth.home / "berth.toml", code=2).stderr
    berth.configure("cpus = 4")
    assert "1 file" in berth("check", berth.home / "berth.toml").stderr


def test_a_fault_in_the_settings_locks_nobody_out_of_a_queue_that_runs(berth):
    job = berth.submit("--hold", "--", "true")
    berth.configure("cpu = 4")
    assert berth.queue() == {job: "JobHeldUser"}
    berth("cancel", job)
    assert berth.record(job)["state"] == "CANCELLED"
    assert "could not start again" in berth("status").stdout
    assert "cannot start again" in berth("stop").stderr


def test_status_says_which_settings_have_no_effect(berth):
    berth.configure("[users.nobody-at-all]\nmax_gpus = 1")
    assert "does not know: 'nobody-at-all'" in berth("status").stdout
    berth.configure("cpus = 1")
    assert "has changed" in berth("status").stdout
    berth("stop")
    assert berth.json("status")["warnings"] == []


def test_why_points_to_check_for_a_log(berth):
    assert "berth check" in berth("why", berth.write("job.log", "CUDA error\n"), code=2).stderr


@pytest.mark.parametrize("damage", [lambda whole: b"", lambda whole: b"junk" * 999, lambda whole: whole[:6000]])
def test_a_damaged_queue_is_named_and_left_alone(berth, damage):
    running = berth.submit("-G1", "--", *after("go", "echo carried on >out; exit 3"))
    waiting = berth.submit("--hold", "--", "true")
    berth("stop")
    file = berth.home / "queue.db"
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    assert f"the database {file} is damaged" in berth("submit", "--", "true", code=1).stderr
    assert file.read_bytes() == damage(whole)
    assert running in berth("history", code=1).stdout
    berth.write("go")
    assert berth.read("out") == "carried on"
    file.write_bytes(whole)
    assert berth.ended(running)["exit_code"] == 3
    assert berth.queue() == {waiting: "JobHeldUser"}


def test_a_queue_started_afresh_respects_the_jobs_of_the_old_one(berth):
    berth.submit("--gpus", 4, "--", *after("go"))
    berth("stop")
    (berth.home / "queue.db").unlink()
    job = berth.submit("--gpus", 1, "--", "true")
    assert berth.queue() == {"2": "Resources"}
    berth.write("go")
    berth("wait", job)


def test_an_unreadable_job_is_set_aside_and_the_rest_run(berth):
    jobs = [berth.submit("--hold", "--", "true") for _ in range(3)]
    berth("stop")
    with closing(sqlite3.connect(berth.home / "queue.db")) as database, database:
        database.execute("UPDATE jobs SET body = x'ff' WHERE number = 1")
        database.execute("UPDATE payloads SET body = x'ff' WHERE number = 2")
    assert "job 1 is damaged" in berth("queue").stderr
    berth("release", "--all")
    assert "damaged" in berth.ended(jobs[1])["reason"]
    berth("wait", jobs[2])


def test_a_damaged_history_stops_no_job_and_new_records_wait_for_it(berth):
    berth("run", "--", "true")
    berth("stop")
    for file in berth.home.glob("history.db-*"):
        file.unlink()
    (berth.home / "history.db").write_bytes(b"junk" * 999)
    berth("run", "--", "true")
    assert "history.db is damaged" in berth("history", code=1).stderr
    (berth.home / "history.db").unlink()
    assert berth.record(2)["state"] == "COMPLETED"


@pytest.mark.parametrize(("name", "version"), [("queue.db", 2), ("history.db", 1)])
def test_a_newer_format_is_refused(berth, name, version):
    berth("run", "--", "true")
    berth("stop")
    with closing(sqlite3.connect(berth.home / name)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (version,)
        database.execute("PRAGMA user_version = 99")
    assert "format version 99" in berth("history", code=1).stderr


def test_clients_that_talk_nonsense_or_nothing_disturb_nobody(berth):
    pid = berth.daemon()
    frames = [
        b"",
        b"B",
        b"GET / HTTP/1.0\r\n\r\n",
        b"B\1" + struct.pack("<I", 2**31),
        b"B\1\3\0\0\0abc",
        b"B\x63\0\0\0\0",
    ]
    clients = [socket.socket(socket.AF_UNIX) for _ in frames]
    for client, frame in zip(clients, frames, strict=True):
        client.connect(str(berth.home / "berth.sock"))
        with suppress(BrokenPipeError):
            client.sendall(frame)
    berth("run", "--", "true")
    assert b"wire version 99 is not 1" in clients[-1].recv(1000)
    assert berth.daemon() == pid
    for client in clients:
        client.close()
