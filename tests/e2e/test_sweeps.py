"""Sweeps, and the commands that look at a whole array."""

import gzip
import json

import pytest

from harness import Terminal, after, finish, kill, until

HOSTILE = ["a b", "$(touch pwned)", "`touch pwned`", "';touch pwned;'", '";touch pwned;"', "*", "{v}", "", "-n", "\\"]
PRINT_ARGUMENTS = ["python3", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def outputs(berth, job):
    """What each task printed, in the order of the indices."""
    berth("wait", job, code=None)
    tasks = sorted((each["job"] for each in berth.json("history", job)), key=lambda task: int(task.split("_")[1]))
    return [berth("logs", task).stdout for task in tasks]


def test_lists_multiply_and_name_their_tasks_and_files(berth):
    sweep = ["--param", "lr=0.1,0.01", "--param", "seed=1,2", "--name", "lr{lr}-{seed}", "-o", "out/{lr}/%x"]
    command = ["sh", "-c", 'echo "$@" $BERTH_PARAM_lr $BERTH_JOB_NAME', "sh", "--lr={lr}", "{seed}{other}", "${lr}"]
    listed = berth("submit", *sweep, "--dry-run", *command).stdout.splitlines()
    assert [line.split("\t")[:2] for line in listed] == [
        ["1", "lr0.1-1"],
        ["2", "lr0.1-2"],
        ["3", "lr0.01-1"],
        ["4", "lr0.01-2"],
    ]
    assert listed[3].endswith("sh --lr=0.01 2{other} '${lr}'")
    assert berth.queue() == {}

    job = berth.submit(*sweep, *command)
    assert outputs(berth, job)[2] == "--lr=0.01 1{other} ${lr} 0.01 lr0.01-1\n"
    assert (berth.folder / "out/0.1/lr0.1-2").read_text().startswith("--lr=0.1 2")
    assert berth.record(f"{job}_4")["name"] == "lr0.01-2"
    shown = berth.json("show", f"{job}_3")
    assert (shown["parameters"], shown["command"][4]) == ({"lr": "0.01", "seed": "1"}, "--lr=0.01")
    assert (berth.json("show", job)["swept"], berth.json("show", job)["name"]) == (["lr", "seed"], "lr{lr}-{seed}")


def test_a_value_stays_one_argument(berth):
    job = berth.submit("--param", "v=" + ",".join(HOSTILE), *PRINT_ARGUMENTS, "{v}", "x{v}y")
    assert [json.loads(text) for text in outputs(berth, job)] == [[value, f"x{value}y"] for value in HOSTILE]


@pytest.mark.parametrize("shell", [["sh", "-c"], ["env", "A=1", "/bin/bash", "-euo", "pipefail", "-c"]])
def test_a_value_is_never_code_even_inside_a_shells_command(berth, shell):
    code = """printf '[%s]' {v} "<{v}>" '<{v}>' "$(printf %s {v})" """
    job = berth.submit("--param", "v=" + ",".join(HOSTILE), *shell, code)
    assert outputs(berth, job) == [f"[{value}][<{value}>][<{value}>][{value}]" for value in HOSTILE]
    assert not (berth.folder / "pwned").exists()


def test_a_script_gets_its_arguments_filled_in_and_files_are_read_at_submission(berth):
    berth.write("job.sh", '#!/bin/sh\n#SBATCH --gres=gpu:1 --array=0-9\necho "$2" "$BERTH_PARAM_batch_size"\n')
    table = berth.write("runs.csv", "batch size\n8 x\n16\n32\n")
    job = berth.submit("--hold", "--param-file", table, "--array", "1,3%1", "job.sh", "-c", "{batch size}")
    table.unlink()
    kill(berth.daemon())
    berth("release", job)
    assert outputs(berth, job) == ["8 x 8 x\n", "32 32\n"]


LINES = "# a comment\necho one | tr o 0\n\n  \n  # another\necho two \\\n  more; exit 3\necho {} '{x}' &>/dev/stdout"


@pytest.mark.parametrize("saved", [LINES.encode(), LINES.replace("\n", "\r\n").encode("utf-16")], ids=["unix", "dos"])
def test_each_line_of_shell_is_a_task(berth, saved):
    (berth.folder / "lines.txt").write_bytes(saved)
    job = berth.submit("--commands", "lines.txt")
    assert outputs(berth, job) == ["0ne\n", "two more\n", "{} {x}\n"]
    assert (berth.record(f"{job}_2")["exit_code"], berth.record(f"{job}_2")["name"]) == (3, "lines.txt")


def test_lines_multiply_with_parameters(berth):
    job = berth.submit("--commands", "-", "--param", "x=1,a;b", input="echo A{x}\necho B{x}\n")
    assert outputs(berth, job) == ["A1\n", "Aa;b\n", "B1\n", "Ba;b\n"]


TABLE = 'lr,note\n0.1,"a, ""b"""\n0.01,"caf\u00e9\nau lait"\n1e-3,\n'
SAVED_TABLES = {
    "plain": TABLE.encode(),
    "excel-utf-8": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel-ansi": TABLE.replace("\n", "\r\n").encode("cp1252"),
    "old-mac": TABLE.replace("\n", "\r").encode(),
    "semicolons": 'lr;note\n0.1;"a, ""b"""\n0.01;"caf\u00e9\nau lait"\n1e-3;'.encode(),
    "named-separator": 'sep=|\nlr|note\n0.1|"a, ""b"""\n0.01|"caf\u00e9\nau lait"\n1e-3|\n'.encode(),
    "unicode-text": 'lr\tnote\r\n0.1\t"a, ""b"""\r\n0.01\t"caf\u00e9\nau lait"\r\n1e-3\t\r\n'.encode("utf-16"),
    "touched-cells": ',,,\n,lr,note,\n,0.1,"a, ""b""",\n,,,\n,0.01,"caf\u00e9\nau lait",\n,1e-3,,\n,,,\n'.encode(),
    "typed": '\nlr , note\n0.1, "a, ""b"""\n\n0.01, "caf\u00e9\nau lait"\n1e-3,\n\n'.encode(),
    "gzip": gzip.compress(TABLE.encode()),
}


@pytest.mark.parametrize("form", SAVED_TABLES)
def test_a_table_reads_the_same_however_it_was_saved(berth, form):
    (berth.folder / "runs.csv").write_bytes(SAVED_TABLES[form])
    job = berth.submit("--param-file", "runs.csv", "printf", "%s|%s", "{lr}", "{note}")
    assert outputs(berth, job) == ['0.1|a, "b"', "0.01|caf\u00e9\nau lait", "1e-3|"]


@pytest.mark.parametrize(
    ("arguments", "text", "code", "cause"),
    [
        (["--param", "lr"], "", 2, "'lr' is not a name and its values"),
        (["--param", "a=1", "--param", "a=2"], "", 2, "'a' is given twice"),
        (["--param", "a.b=1", "--param", "a-b=2"], "", 2, "would both be in BERTH_PARAM_a_b"),
        (["--param", "{a}=1"], "", 2, "cannot be the name of a parameter"),
        (["--param", "a=1,2", "--array", "0-1"], "", 2, "the sweep's tasks are 1-2"),
        ([f"--param={name}=" + ",".join("0123456789") for name in "abcdef"], "", 1, "1000000 tasks"),
        (["--param-file", "absent"], "", 2, "absent: No such file"),
        (["--param-file", "file"], "a,b\n", 2, "file has no rows of values"),
        (["--param-file", "file"], "a,b\n1,2\n3\n", 2, "file:3: this row has no cell for 'b'"),
        (["--param-file", "file"], "My runs\na,b\n1,2\n", 2, "file:2: 'b' is in column 2, which has no name"),
        (["--param-file", "file"], 'a,b\n1,2\n3,"x\n4,5\n', 2, "file:3: a quote is opened and never closed"),
        (["--param-file", "file"], 'a\n5" disk\n', 2, "file:2: a cell has a quote in the middle"),
        (["--param-file", "file"], "PK\3\4", 2, "save it as CSV"),
        (["--commands", "file"], "# nothing\n", 2, "file has no commands"),
        (["--commands", "file"], "true\n", 2, "give no other command"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(berth, arguments, text, code, cause):
    berth.write("file", text)
    assert cause in berth("submit", *arguments, "--", "true", code=code).stderr
    assert berth.queue() == {}


def test_a_parameter_that_nothing_mentions_is_pointed_out(berth):
    result = berth("submit", "--dry-run", "--param", "lr=1", "--param", "seed=2", "echo", "{lrr}", "{seed}")
    assert "does not mention lr\n" in result.stderr


def test_the_last_of_100_000_long_lines_is_run(berth):
    berth.write("lines", "".join(f"echo {i} # {'x' * 100}\n" for i in range(1, 100_001)))
    job = berth.submit("--commands", "lines", "--array", "1,100000")
    assert outputs(berth, job) == ["1\n", "100000\n"]


FAILING = """case {size}/{seed} in
64/*) echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {seed}0.00 MiB"; exit 1;;
32/3) echo step 7; echo "ValueError: loss is nan at step {seed}1" >&2; exit 1;;
16/3) echo "ValueError: loss is nan at step 9" >&2; exit 1;;
8/1) exit 2;;
esac"""


def test_why_groups_an_arrays_failures_by_cause(berth):
    job = berth.submit("--param", "size=8,16,32,64", "--param", "seed=1,2,3", "--param", "k=0", "sh", "-c", FAILING)
    berth("wait", job, code=1)
    answer = berth.json("why", job)
    assert answer["summary"] == f"job {job} has 12 tasks: 6 completed, 6 failed"
    groups = [(each["tasks"], each["count"], each["parameters"]) for each in answer["failures"]]
    assert groups == [
        (f"{job}_[10-12]", 3, "size=64"),
        (f"{job}_[6,9]", 2, "seed=3"),
        (f"{job}_1", 1, "size=8, seed=1"),
    ]
    memory, nan, plain = (each["cause"] for each in answer["failures"])
    assert ("memory" in memory, "loss is nan" in nan, plain) == (True, True, "FAILED with exit code 2")
    assert f"berth rerun {job} --failed" in berth("why", job).stdout


def test_logs_takes_a_whole_array_and_its_last_lines(berth):
    job = berth.submit("--hold", "--array", "1,2,10%1", "sh", "-c", "seq $BERTH_ARRAY_TASK_ID")
    assert "no task" in berth("logs", job).stderr
    following = berth.start("logs", "-f", job)
    berth("release", job)
    whole = "==> 1_1 <==\n1\n\n==> 1_2 <==\n1\n2\n\n==> 1_10 <==\n" + "".join(f"{i}\n" for i in range(1, 11))
    assert finish(following).stdout == berth("logs", job).stdout == whole
    assert berth("logs", "--tail", 1, job).stdout == "==> 1_1 <==\n1\n\n==> 1_2 <==\n2\n\n==> 1_10 <==\n10\n"

    shared = berth.submit("--array", "1-3", "-o", "all", "--open-mode", "append", "echo", "line")
    berth("wait", shared)
    assert berth("logs", shared).stdout == f"==> {shared}_1 <==\nline\nline\nline\n"


def test_wait_shows_progress_only_on_a_terminal(berth):
    job = berth.submit("--array", "1-3%1", *after("go$BERTH_ARRAY_TASK_ID", "[ $BERTH_ARRAY_TASK_ID != 2 ]"))
    plain, terminal = berth.start("wait", job), Terminal(berth, "wait", job)
    terminal.expect("0 of 3 tasks have ended: 1 running, 2 waiting")
    berth.write("go1")
    berth.write("go2")
    terminal.expect("2 of 3 tasks have ended: 1 completed, 1 failed, 1 running")
    berth.write("go3")
    terminal.expect(f"\r\x1b[Kberth: job {job}_2 FAILED")
    until(lambda: terminal.process.poll() == 1)
    assert finish(plain, 1).stderr == f"berth: job {job}_2 FAILED with exit code 1\n"
