"""The short ways to submit, name and wait for jobs."""

import shutil

from harness import after, finish


def test_a_command_needs_no_dashes_and_a_file_is_still_a_script(berth):
    berth.write("train.py", "import sys; print(sys.argv[1:])")
    (berth.folder / "python3").mkdir()
    shutil.copy("/bin/echo", berth.folder / "compiled")
    berth.write("echo", "#!/bin/sh\necho script")
    cases = {
        ("python3", "train.py", "--gpus", 9): "['--gpus', '9']\n",
        ("./compiled", "-e", "x"): "x\n",
        ("echo", "command"): "script\n",
    }
    for words, output in cases.items():
        assert berth("logs", "-f", berth.submit("--gpus", 1, *words)).stdout == output
    assert "No such file" in berth("submit", "absent.sh", code=2).stderr


def test_last_names_the_newest_job_everywhere(berth):
    assert "you have submitted none" in berth("logs", "last", code=1).stderr
    berth.submit("--hold", "--array", "1-2", "sh", "-c", "echo $BERTH_JOB_ID")
    berth("release", "last_2")
    assert berth("logs", "-f", "last_2").stdout == "1_2\n"
    berth.submit("--after", "afterany:last", "false")
    assert "waits for job 1" in berth("why", "last").stdout
    berth("cancel", 1)
    berth("wait", "last", code=1)
    assert berth.record("last")["job"] == "2"


def test_tail_gives_the_last_lines_and_goes_on_following(berth):
    job = berth.submit("sh", "-c", "seq 100000; echo >ready; " + after("go", "printf 'a\\nb'")[2])
    berth.read("ready")
    assert berth("logs", "--tail", 20_000, job).stdout.split() == [str(i) for i in range(80_001, 100_001)]
    following = berth.start("logs", "-f", "-n", 1, job)
    assert following.stdout.readline() == "100000\n"
    berth.write("go")
    assert finish(following).stdout == "a\nb"
    assert [berth("logs", "--tail", count, job).stdout for count in (0, 1, 2)] == ["", "b", "a\nb"]
    assert berth("logs", "--tail", 10**9, job).stdout == berth("logs", job).stdout
    assert "not a count of lines" in berth("logs", "--tail", "x", job, code=2).stderr


def test_jobs_are_cancelled_by_name(berth):
    berth.submit("--name", "a", "--array", "1-3%1", *after("go"))
    berth.submit("--name", "a", "--hold", "true")
    kept = berth.submit("--name", "ab", "--hold", "true")
    berth("cancel", "--name", "a")
    berth("wait", 1, 2, code=1)
    assert list(berth.queue()) == [kept]
    for name in "a", "":
        assert "you have no job in the queue named" in berth("cancel", "--name", name, code=1).stderr
    berth("release", "--name", "ab")
    berth("wait", kept)


def test_wait_gives_up_after_its_timeout_and_leaves_the_job(berth):
    failed, held = berth.submit("false"), berth.submit("--hold", "true")
    berth("wait", failed, code=1)
    assert "FAILED" in berth("wait", "--timeout", "0s", failed, code=1).stderr
    for jobs in [held], []:
        assert "has run out" in berth("wait", "--timeout", "1s", *jobs, code=1).stderr
    berth("release", held)
    berth("wait", "--timeout", "1h", held)
    berth("wait", "--timeout", "0s", held)


def test_submit_takes_what_sbatch_takes(berth, sh):
    berth.write(
        "job",
        "#!/bin/sh\n#SBATCH -O -n 16 --gpu-bind=single:8 --mem-bind=local\nsrun -n16 printenv CUDA_VISIBLE_DEVICES\n",
    )
    result = berth("submit", "--gpus", 2, "--wait", "job")
    assert (result.stdout, result.stderr) == ("1\n", "berth: ignored, as this is one machine: --mem-bind\n")
    assert sorted(berth("logs", 1).stdout.split()) == ["0"] * 8 + ["1"] * 8
    assert berth("submit", "-Q", "-W", "--qos", "x", "--wrap", "exit 3", code=3).stderr == ""
    assert "can never run" in berth("submit", "--test-only", "--gpus", 5, "true", code=1).stderr
    assert "--gpu-share 10G" in berth("submit", "--gres=shard:2", "true", code=2).stderr
    assert "--requeue " in berth("submit", "--help").stdout


def test_an_outputs_missing_folders_are_made(berth, sh):
    sh(
        "umask 027; sbatch -W -a 1-2 -o 'logs/%A/%a/out' -e errors/%j/err "
        "--wrap 'srun -o steps/%a/out echo step; echo job'"
    )
    assert (berth.read("logs/1/2/out"), berth.read("steps/2/out")) == ("job", "step")
    assert (berth.folder / "errors/2").stat().st_mode & 0o777 == 0o750


def test_sacctmgr_lists_the_accounts_that_a_user_has_named(berth, sh):
    sh("sbatch -W -A physics --wrap true")
    listed = sh('SBATCH_ACCOUNT=lab sacctmgr -n -s list user "$(id -un)" format=account%20')
    assert {"physics", "lab"} <= set(listed.split())
    assert sh("sacctmgr -P show assoc where account=any format=cluster,account") == "Cluster|Account\nberth|any"
