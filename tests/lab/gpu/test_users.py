"""Several people on one machine: with a shared service, and with a queue each."""

import subprocess

from harness import after, finish, opened, process_ids, uuids


def test_a_job_runs_as_its_owner_with_no_more(service):
    service.alice.identity["extra_groups"] = [4711]
    lines = service.alice.sh("id -un; id -G; grep -E '^(Uid|CapEff)' /proc/self/status; ls /proc/$$/fd").split()
    assert lines == ["alice", "42001", "4711", "Uid:", *["42001"] * 4, "CapEff:", "0" * 16, "0", "1", "2"]


def test_nobody_else_can_touch_a_job_or_read_its_environment_or_output(service):
    alice, bob = service.alice, service.bob
    alice.write("job.sh", "#!/bin/sh\n# script-secret\necho output-secret; echo >up; sleep 600")
    running = alice.submit("--gpus", 4, "job.sh", env={"TOKEN": "environment-secret"})
    waiting = alice.submit("--gpus", 1, "job.sh", env={"TOKEN": "environment-secret"})
    alice.read("up")
    for command in ["cancel", running], ["cancel", waiting], ["hold", waiting], ["release", waiting], ["logs", running]:
        assert "belongs to alice" in bob(*command, code=1).stderr
    bob("cancel", "--all")
    assert "only the owner" in bob("stop", code=1).stderr
    assert "only the owner" in bob("history", "prune", "--before", "now", code=1).stderr
    assert "only the owner" in bob("history", "import", "-", input="", code=1).stderr
    assert bob.queue() == {running: "RUNNING", waiting: "Resources"}
    assert "secret" not in bob("queue", "--json").stdout + bob("history", "--json").stdout

    def files_with_secrets(user):
        files = [*service.home.rglob("*"), *(f"/proc/{pid}/environ" for pid in process_ids())]
        command = ["grep", "-lsE", "-D", "skip", "[a-z]-secret", *files]
        return subprocess.run(command, capture_output=True, text=True, check=False, **user.identity).stdout.split()

    assert len(files_with_secrets(service.root)) >= 4
    assert files_with_secrets(bob) == []
    assert alice("logs", running).stdout == service.root("logs", running).stdout == "output-secret\n"
    service.root("cancel", running)
    assert alice.ended(running)["reason"] == "cancelled by root"


def test_claiming_to_be_inside_anothers_job_gains_nothing(service):
    stolen = {"BERTH_JOB_ID": "1", "BERTH_ALLOCATION": str(service.home / "run/1.allocation")}
    service.alice.submit("--gpus", 1, "--", "sh", "-c", "echo >up; sleep 600")
    service.alice.read("up")
    assert service.bob.sh("echo $BERTH_JOB_ID; open-gpus", env=stolen) == "2\n"


def test_root_never_follows_a_users_path_with_its_own_rights(service):
    alice = service.alice
    private = service.root.write("private", "root's own\n")
    private.chmod(0o600)
    job = alice.submit("--hold", "--output", "out", "--", "echo", "overwritten")
    (alice.folder / "out").symlink_to(private)
    alice("release", job)
    assert "Permission denied" in alice.ended(job)["reason"]
    assert private.read_text() == "root's own\n"
    assert "Permission denied" in service.root("logs", job, code=1).stderr
    assert "Permission denied" in alice("submit", private, code=2).stderr
    assert "Permission denied" in alice("submit", "--output", "/etc/out", "--", "true", code=1).stderr


def test_waiting_users_ride_out_a_restart_and_can_read_history_meanwhile(service):
    alice = service.alice
    alice("run", "--gpus", 1, "--", "true")
    waiting = alice.start("run", "--hold", "--", "echo", "ran")
    waiting.stderr.readline()
    service.root("stop")
    result = alice("history", code=1)
    assert "COMPLETED" in result.stdout
    assert "only its owner can start it" in result.stderr
    service.root("release", 2)
    assert finish(waiting).stdout == "ran\n"


def test_without_root_it_says_that_nothing_is_enforced(machine):
    machine.without_berth_home()
    alice = machine.alice
    result = alice("run", "--gpus", 2, "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER")
    assert result.stdout == "0,1 PCI_BUS_ID\n"
    assert "nothing is enforced, because the queue does not run as root" in result.stderr
    assert "nothing is enforced" in alice("status").stdout
    assert alice.json("status")["isolation"] == alice.record(1)["isolation"] == "none"
    assert [gpu["minor"] for gpu in alice.record(1)["gpus"]] == [3, 2]
    assert "Permission denied" in machine.bob("queue", env={"BERTH_HOME": alice.json("status")["home"]}, code=1).stderr


def test_separate_queues_never_book_the_same_card(machine):
    machine.without_berth_home()
    alice, bob = machine.alice, machine.bob
    alice.submit("--gpus", 3, "--", *after("go"))
    alice("stop")  # The job holds the locks, and not the daemon.
    assert [(gpu["state"], gpu["user"]) for gpu in bob.json("gpus")] == [("other-queue", "alice")] * 3 + [
        ("free", None)
    ]
    bob("run", "--gpus", 1, "--", "true")
    assert not set(uuids(bob.record(1))) & set(uuids(alice.record(1)))
    wide = bob.submit("--gpus", 2, "--", "true")
    assert bob.queue() == {wide: "Resources"}
    alice.write("go")
    bob("wait", wide)


def test_a_busy_queue_lets_another_have_a_turn(machine):
    machine.without_berth_home()
    machine.alice.submit("--gpus", 1, "--array", "0-9999", "--", "sleep", 0.2)
    machine.bob("run", "--gpus", 1, "--", "true")
    assert len(machine.alice.queue()) > 9000


def test_reserved_cards_are_their_users_past_the_limit_and_are_lent_meanwhile(machine):
    root, alice, bob = machine.root, machine.alice, machine.bob
    root.configure("[limits]\nmax_gpus = 2")
    root("reserve", "--from", "now", "--for", "1h", "--gpus", 3, "--user", "alice", "--reason", "a deadline")
    for command in (
        ["reserve", "--from", "+2h", "--for", "1h"],
        ["reserve", "--cancel", 1],
        ["drain", "--all", "-r", "x"],
    ):
        assert "only " in bob(*command, code=1).stderr
    waiting = bob.submit("--gpus", 2, "--", "true")
    assert "reserved for alice" in bob("why", waiting).stdout
    lent = bob.submit("--gpus", 4, "--preemptible", "--", "sh", "-c", "echo >up; sleep 600")
    bob.read("up")
    assert len(opened(alice.sh("open-gpus", "--gpus", 3))) == 3
    assert bob.json("history", lent)[0]["state"] == "PREEMPTED"
    assert bob.queue()[waiting] == "Reservation"
