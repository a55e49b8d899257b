"""Who may see, change and enter a job, and as whom its notices and folders are made."""

from harness import Terminal, after, opened, remembered, until


def test_only_the_owner_and_root_see_a_command_and_only_the_owner_runs_it_again(service):
    root, alice, bob = service.root, service.alice, service.bob
    job = alice.submit("--param", "key=s3cret", "--name", "train", "--notify", "true s3cret", "false", "{key}")
    alice("wait", job, code=1)
    for user in alice, root:
        assert user.json("show", f"{job}_1")["command"] == ["false", "s3cret"]
    for words in ["show", job], ["show", f"{job}_1", "--json"], ["show", "--script", job], ["rerun", job]:
        result = bob(*words, code=1)
        assert ("permission denied" in result.stderr, "s3cret" in result.stdout) == (True, False)
    assert bob.json("show", job, code=1)["state"] == "FAILED"
    assert "s3cret" not in bob("why", job).stdout + bob("history", "export").stdout
    assert "only its owner can run it again" in root("rerun", job, code=1).stderr
    assert "submitted none" in bob("show", "last", code=1).stderr

    assert "permission denied" in bob("slurm", "scontrol", "requeue", job, code=1).stderr
    root("slurm", "scontrol", "requeue", job)
    alice("wait", job, code=1)
    assert [(each["attempt"], each["user"]) for each in alice.json("history", job)] == [(0, "alice"), (1, "alice")]


def test_the_owners_limits_bind_an_update_unless_root_makes_it(machine):
    root, alice, bob = machine.root, machine.alice, machine.bob
    root.configure('[limits]\nmax_time = "2h"\nmax_gpus = 2')
    root("status")
    running = alice.submit("--time", "1h", *after("go"))
    waiting = alice.submit("--hold", "--gpus", 1, "open-gpus")
    assert "permission denied" in bob("update", running, "--time", 1, code=1).stderr
    alice("update", running, "--time", "+1h")
    for change in "+1s", "unlimited":
        assert "your max_time is 2:00:00" in alice("update", running, "--time", change, code=1).stderr
    assert "your max_gpus is 2" in alice("update", waiting, "--gpus", 3, code=1).stderr

    root("update", running, "--time", "+3h")
    root("update", waiting, "--gpus", 4)
    alice("update", running, waiting, "--name", "granted")
    alice("update", running, "--time", "4h")
    assert alice.json("show", running)["time_limit_seconds"] == 4 * 3600
    alice("release", waiting)
    assert len(opened(alice("logs", "-f", waiting).stdout)) == 4


def test_what_is_attached_is_confined_as_the_job_is_and_runs_as_its_owner(service):
    root, alice, bob = service.root, service.alice, service.bob
    bob.submit("--gpus", 1, *after("go"))
    job = alice.submit("--gpus", 2, "sh", "-c", "cat /proc/self/cgroup >cgroup; " + after("go")[2])
    cgroup = alice.read("cgroup")
    script = "open-gpus; id -un; echo secret=$SECRET; cat /proc/self/cgroup"
    for user in alice, root:
        for words in ["attach", job, "--"], ["slurm", "srun", f"--jobid={job}"]:
            output = user(*words, "sh", "-c", script, env={"SECRET": "roots" if user is root else ""}).stdout
            assert opened(output) == remembered(alice.record(job))
            assert output.endswith(f"alice\nsecret=\n{cgroup}\n")
    assert "permission denied" in bob("attach", job, "--", "true", code=125).stderr
    assert "permission denied" in bob("slurm", "srun", f"--jobid={job}", "true", code=1).stderr

    # What a guest leaves behind goes with the job.
    alice("attach", job, "--", "sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &")
    alice.write("go")
    alice("wait", job)
    assert not [path for path in service.cgroups() if path.endswith(f"job-{job}")]


def test_a_detached_shell_is_confined_and_private(service):
    alice, bob = service.alice, service.bob
    job = alice("shell", "--detach", "--gpus", 1, "--", "bash", "--norc").stdout.strip()
    terminal = Terminal(alice, "attach", job)
    terminal.expect("bash-")
    terminal.type('open-gpus >cards; echo "${TMUX%%,*}" >socket\n')
    socket = alice.read("socket")
    assert opened(alice.read("cards")) == remembered(alice.record(job))
    assert "ermission denied" in bob("run", "--", "tmux", "-S", socket, "list-sessions", code=1).stderr
    alice("cancel", job)
    assert alice.ended(job)["state"] == "CANCELLED"


def test_a_notice_runs_as_the_owner_and_can_open_no_card(service):
    root, alice = service.root, service.alice
    note = '(echo "$BERTH_EVENT $BERTH_JOB_STATE $(id -un) cards:$(open-gpus)") >>notes'
    job = alice.submit("--gpus", 4, "--notify", note, "--notify-on", "preempt,end", *after("go"))
    alice("slurm", "scontrol", "requeue", job)
    until(lambda: [each["state"] for each in alice.json("history", job)] == ["REQUEUED", "RUNNING"])
    root("slurm", "scontrol", "requeue", job)
    assert alice.read("notes") == "preempt REQUEUED alice cards:"
    alice.write("go")
    until(lambda: alice.read("notes").endswith("\nend COMPLETED alice cards:"))
    until(lambda: not [path for path in service.cgroups() if "notice-" in path])
    assert (service.home / f"logs/{job}.notices").owner() == "alice"


def test_an_outputs_folders_are_made_as_the_owner(service):
    alice = service.alice
    alice("wait", alice.submit("-o", "logs/%j/out", "true"))
    assert (alice.folder / "logs/1").owner() == "alice"
    forbidden = alice.submit("-o", f"{service.root.folder}/%j/out", "true")
    assert "cannot create the folder" in alice.ended(forbidden)["reason"]
    assert not (service.root.folder / forbidden).exists()
