"""Slurm's commands on the local queue. tests/lab/host/test_differential.py compares them with the real ones."""

import pytest

from harness import PATIENCE, Terminal, after, finish, kill, until, uuids


def test_nextflows_lines(berth, sh):
    directives = "-J nf-x\n-o /dev/null\n--no-requeue\n--signal B:USR2@30\n-c 2\n-t 01:00:00\n--mem 1024M"
    berth.write(
        "job", "#!/bin/bash\n" + "".join(f"#SBATCH {line}\n" for line in directives.splitlines()) + "sleep 600\n"
    )
    assert sh("sbatch job") == "Submitted batch job 1"
    assert sh("squeue --noheader -o '%i %t' -t all -u $(id -un)") == "1 R"
    assert "--no-requeue" in sh("scontrol requeue 1", code=1)
    sh("scancel 1; berth wait 1 || true")
    assert sh("squeue --noheader -o '%i %t' -t all --only-job-state") == "1 CA"


def test_snakemakes_lines(berth, sh):
    options = (
        "--parsable --export=ALL --comment rule_a -D . -J run7 --gpus 2 --ntasks-per-gpu 1 --cpus-per-gpu 2 -p x -A y"
    )
    assert (
        sh(f"sbatch -W -o out {options} --wrap 'srun -n1 --cpu-bind=q echo $SLURM_CPUS_ON_NODE $SLURM_NTASKS'") == "1"
    )
    assert berth.read("out") == "4 2"
    status = "sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --endtime now --name run7"
    status += " --starttime $(date +%Y-%m-%dT%H:00 -d yesterday)"
    assert sh(status) == "1|COMPLETED"
    assert sh("sinfo -o %P") == "PARTITION\nmain*"
    assert "MinJobAge               = 300 sec" in sh("scontrol show config")
    sh("sacct -nu me -o Account%256 '|' tail -1", code=1)


def test_lightnings_lines(berth, sh):
    assert sh("sbatch -QW -o plain --wrap 'echo ${SLURM_NTASKS-unset}'; cat plain") == "unset"
    berth.write(
        "task",
        """echo $SLURM_PROCID $SLURM_NTASKS_PER_NODE ${SLURM_RESTART_COUNT-first} $CUDA_VISIBLE_DEVICES
        [ -z "$SLURM_RESTART_COUNT" ] || exit 0
        trap '[ $SLURM_PROCID = 1 ] || scontrol requeue $SLURM_JOB_ID' USR1
        while :; do sleep 0.05; done""",
    )
    sh("sbatch -W -o out --ntasks-per-node=2 --gres=gpu:2 -t 0:4 --signal=SIGUSR1@2 --wrap 'srun sh task 2>/dev/null'")
    lines = [line for line in berth.read("out").splitlines() if line[0].isdigit()]
    assert sorted(lines) == ["0 2 1 0,1", "0 2 first 0,1", "1 2 1 0,1", "1 2 first 0,1"]
    assert [(each["attempt"], each["state"]) for each in berth.json("history", 2)] == [
        (0, "REQUEUED"),
        (1, "COMPLETED"),
    ]


def test_a_requeue_survives_the_daemon_and_yields_to_a_cancel(berth, sh):
    sh("sbatch -a 4-5 -o out%a --wrap 'trap \"\" TERM; echo $SLURM_JOB_ID ${SLURM_RESTART_COUNT-0}; sleep 600'")
    assert (berth.read("out4"), berth.read("out5")) == ("2 0", "3 0")
    sh("scontrol requeue 2 1_5; scancel 3")
    kill(berth.daemon())
    until(lambda: berth.queue() == {"1_4": "RUNNING"} and berth.read("out4") == "2 0\n2 1")
    assert sh("sacct -nPX -j 3 -o JobID,JobIDRaw,State%9").startswith("1_5|3|CANCELLED")
    assert sh("sbatch --parsable --wrap true") == "4"


def test_signals_go_to_the_tasks_or_to_the_script(berth, sh):
    listen = "trap 'echo $1 >>heard' USR1; echo $1 >>ready; while :; do sleep 0.05; done"
    berth.write("listen", listen)
    berth.write("job", f"#!/bin/bash\nsrun -n2 bash listen task &\n{listen}\n")
    sh("sbatch -n2 job script")
    until(lambda: len(berth.read("ready").split()) == 3)
    sh("scancel -s USR1 1")
    until(lambda: berth.read("heard").split() == ["task", "task"])
    sh("scancel --batch --signal=USR1 1")
    until(lambda: berth.read("heard").split() == ["task", "task", "script"])


def test_a_full_signal_also_reaches_the_scripts_children(berth, sh):
    listen = "trap 'echo $1 >>heard' USR1; trap 'echo $1 >>last' USR2; echo $1 >>ready; while :; do sleep 0.05; done"
    berth.write("listen", listen)
    berth.write("job", f"#!/bin/bash\nsrun bash listen task &\nbash listen child &\n{listen}\n")
    sh("sbatch job script")
    until(lambda: len(berth.read("ready").split()) == 3)
    sh("scancel --full --signal=USR1 1")
    until(lambda: len(berth.read("heard").split()) >= 3)
    sh("scancel --signal=USR2 1")
    assert berth.read("last") == "task"
    assert sorted(berth.read("heard").split()) == ["child", "script", "task"]


def test_steps_bind_cards_and_take_turns(berth, sh):
    show = "sh -c 'echo $CUDA_VISIBLE_DEVICES'"
    for binding, expected in [
        ("--gpus-per-task=2", ["0: 0,1", "1: 2,3"]),
        ("-G4 --gpu-bind=map_gpu:3,1", ["0: 3", "1: 1"]),
        ("--ntasks-per-gpu=2", ["0: 0", "1: 0"]),
    ]:
        assert sorted(sh(f"srun -l -n2 {binding} {show}").splitlines()) == expected
    seat = "if mkdir a; then s=a; elif mkdir b; then s=b; else echo crowded; fi; sleep 0.2; rmdir $s"
    farm = f"for i in 1 2 3 4; do srun -n1 --exact sh -c '{seat}' & done; wait"
    berth.write("farm", farm)
    assert "crowded" not in sh("salloc -n2 sh farm")
    beside = "srun sh -c 'echo >up; sleep 600' & until [ -e up ]; do sleep 0.1; done; srun echo second"
    assert sh(f'salloc -n1 --gpus-per-task=1 sh -c "{beside}"') == "second"


def test_srun_says_that_it_waits_only_when_it_does(berth, sh):
    assert berth("slurm", "srun", "true").stderr == ""
    berth.submit("--gpus", 4, "--", *after("gate"))
    loud = berth.start("slurm", "srun", "--gres=gpu:1", "true")
    assert loud.stderr.readline() == "srun: job 3 queued and waiting for resources\n"
    quiet = berth.start("slurm", "srun", "--quiet", "--gres=gpu:1", "true")
    until(lambda: "4" in berth.queue())
    berth.write("gate")
    assert (finish(loud).stderr, finish(quiet).stderr) == ("srun: job 3 has been allocated resources\n", "")


def test_srun_inside_salloc_never_hangs(berth, sh):
    terminal = Terminal(berth, "slurm", "salloc", "--gres=gpu:1")
    terminal.expect("Granted job allocation 1")
    terminal.type("srun --gres=gpu:1 --exclusive --pty bash\n")
    for step in "srun", "srun --gres=gpu:1", "srun --exact":
        assert terminal.ask(f"{step} printenv CUDA_VISIBLE_DEVICES") == "0"
    terminal.type("exit\nexit\n")
    terminal.expect("Relinquishing job allocation 1")
    assert terminal.process.wait(PATIENCE) == 0
    terminal.hang_up()


def test_the_cards_of_a_job_that_has_ended(berth, sh):
    sh("sbatch -W --gres=gpu:2 -J $'a\\e[31m' --wrap true")
    cards = ",".join(uuids(berth.record(1)))
    shown = sh("scontrol show job -d 1")
    assert "GRES=gpu:2(IDX:0-1)" in shown
    assert f"GpuUUIDs={cards}" in shown
    assert sh("sacct -nPX -o GpuUUIDs") == cards
    assert "\x1b" not in shown + sh("sacct; squeue -t all")


def test_an_empty_filter_cancels_nothing(berth, sh):
    sh("sbatch -H --wrap true")
    for option in "name", "user", "partition", "state":
        assert f"--{option} is empty" in sh(f'scancel --{option} "$unset"', code=1)
    assert berth.queue() == {"1": "JobHeldUser"}


def test_the_ids_that_squeue_prints_are_taken_back(berth, sh):
    sh("sbatch -H -a 1,4,5 --wrap true; sbatch -H --wrap true")
    array, plain = sh("squeue -h -o %i").split()
    assert array == "1_[1,4-5]"
    assert sh(f"squeue -h -o %i -j '{array}'").split() == ["1_1", "1_4", "1_5"]
    sh(f"scontrol hold '{array}'; scancel '{plain},{array}'")
    assert berth.queue() == {}


def test_columns_count_characters_and_not_bytes(sh):
    sh("sbatch -H -J größe --wrap true")
    assert sh("sacct -nX -o JobName%5,JobName%4,JobID") == "größe grö+ 1"
    assert sh("squeue -h -o '%#j|%3j|'") == "größe|grö|"


def test_a_labelled_line_without_an_end_is_not_lost(sh):
    assert sh("srun -l sh -c 'sleep 600 & printf last'") == "0: last"


def test_tasks_do_not_write_over_each_other_in_sruns_output_file(berth, sh):
    # cat copies from file to file in the kernel, which takes no lock on an offset that the tasks share.
    berth.write("part", "x" * 3_000_000)
    for _ in range(5):
        assert sh("{ printf '<'; srun -n4 cat part; printf '>'; } >out; tr -s x <out; wc -c <out") == "<x>12000002"


def test_tasks_reach_sruns_output_file_at_once_in_order_and_in_whole_lines(berth, sh):
    berth.write("task", "import os\nfor n in range(9000): os.write(1 + n % 2, b'%d %d\\n' % (os.getpid(), n))")
    written = {}
    for pid, number in map(str.split, sh("srun -n3 python3 task >out 2>&1; cat out").splitlines()):
        written.setdefault(pid, []).append(int(number))
    assert list(written.values()) == [list(range(9000))] * 3
    unfinished = "printf o; printf e >&2; until grep -q oo o && grep -q ee e; do sleep 0.02; done"
    assert sh(f"srun -n2 sh -c '{unfinished}' >o 2>e; cat o e") == "ooee"


def test_exclusive_exports_and_functions(berth, sh):
    sh(
        "greet() { echo hello $A$B $CUDA_VISIBLE_DEVICES; }; export -f greet; echo -e '#!/bin/bash\\ngreet' >job; "
        "sbatch -W -o out --exclusive --export=ALL,A=1 job"
    )
    assert berth.read("out") == "hello 1 0,1,2,3"
    assert sh("A=1 B=2 srun --export=B sh -c 'echo $A/$B'") == "/2"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("sbatch -N2 --wrap true", "--engine slurm"),
        ("sbatch --deadline=now --wrap true", "--deadline is not supported"),
        ("printf '#!/bin/sh\\n#SBATCH --container=x\\n' | sbatch", "--container is not supported"),
        ("srun --multi-prog x", "--multi-prog is not supported"),
        ("srun --mpi=pmix true", "--mpi is not supported"),
        ("srun --gpu-bind=sideways true", "--gpu-bind=sideways is not supported"),
        ("salloc --no-shell", "--no-shell is not supported"),
        ("squeue -o %W", "'%W' is not supported"),
        ("squeue -o %all", "'%all' is not supported"),
        ("scontrol update job=1 Switches=2", "not supported: Switches=2"),
        ("scontrol reconfigure", "'reconfigure' is not supported"),
        ("sacctmgr add account x", "'add' is not supported"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(berth, sh, line, complaint):
    assert complaint in sh(line, code=1)
    assert berth.json("history") == []
