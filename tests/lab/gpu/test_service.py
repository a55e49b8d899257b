"""The system service, which users reach with no set-up."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

from harness import after, finish, kill, until
from tracer import first_between_calls, trace_me


@pytest.fixture
def system(machine):
    machine.without_berth_home()
    with machine.mounted("-t", "tmpfs", "-o", "mode=755", "lib", "/var/lib"):
        yield machine
        machine.root("stop")
        Path("/run/berth.sock").unlink(missing_ok=True)


def test_root_serves_everyone_and_users_are_told_when_it_is_down(system):
    daemon = system.root.start("serve")
    daemon.stderr.readline()
    assert len(system.alice.sh("open-gpus", "--gpus", 2).splitlines()) == 2
    assert (system.bob.record(1)["user"], system.bob.json("status")["shared"]) == ("alice", True)
    daemon.terminate()
    finish(daemon)
    assert "systemctl start berth" in system.alice("submit", "--", "true", code=1).stderr


def test_a_user_who_calls_while_the_daemon_starts_never_finds_the_socket_closed_to_them(system):
    socket = Path("/run/berth.sock")
    daemon = system.root.start("serve", preexec_fn=trace_me)
    assert stat.S_IMODE(first_between_calls(daemon.pid, lambda: socket.exists() and socket.stat().st_mode)) == 0o666
    assert system.alice.json("status")["shared"]
    daemon.terminate()
    finish(daemon)


def test_setup_does_not_replace_an_edited_file_in_silence(machine):
    assert "systemctl enable" in machine.alice("setup", "service", "--out", "units").stdout
    machine.alice("setup", "service", "--out", "units")
    machine.alice.write("units/berth.toml", "cpus = 1\n")
    assert "differs" in machine.alice("setup", "service", "--out", "units", code=1).stderr
    assert machine.alice.read("units/berth.toml") == "cpus = 1"


@pytest.mark.cgroup2
def test_under_real_systemd_jobs_outlive_a_restart_and_stay_confined(system):
    root, alice = system.root, system.alice
    root("setup", "service", "--out", ".config/systemd/user")
    subprocess.run(["systemd-analyze", "verify", *(root.folder / ".config/systemd/user").glob("*.s*")], check=True)

    # A user manager runs the same units, and leaves the machine's own alone.
    cgroup = Path("/sys/fs/cgroup/manager")
    for folder in cgroup, Path("/run/systemd/system"), system.top / "runtime":
        folder.mkdir(parents=True)
    env = {"HOME": str(root.folder), "XDG_RUNTIME_DIR": str(system.top / "runtime"), "PATH": os.environ["PATH"]}
    command = ["sh", "-c", f"echo 0 >{cgroup}/cgroup.procs; exec /lib/systemd/systemd --user --unit=berth.socket"]
    manager = subprocess.Popen(command, env=env)

    def systemctl(*arguments):
        return subprocess.check_output(["systemctl", "--user", *arguments], env=env, text=True).strip()

    try:
        until(Path("/run/berth.sock").exists)
        job = alice.submit("--gpus", 1, "--", *after("go", "open-gpus; exit 3"))
        assert alice.daemon() == int(systemctl("show", "--value", "--property=MainPID", "berth"))
        systemctl("daemon-reload")
        systemctl("restart", "berth")
        kill(alice.daemon())
        root("stop")
        assert alice.queue() == {job: "RUNNING"}
        alice.write("go")
        assert alice.ended(job)["exit_code"] == 3
        assert len(alice("logs", job).stdout.splitlines()) == 1
        systemctl("stop", "berth.socket", "berth.service")
    finally:
        manager.kill()
        manager.wait()
