"""The sensor with a test library for NVML, and the wrapper on what engines write, with stand-ins for the shepherd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, FakeNvml, alive, opened, until

SAMPLES = ROOT / "tests/samples/ocs-9.1"


@pytest.fixture
def host(machine):
    machine.hooks = machine.top / "hooks"
    machine.root("setup", "sge", "--out", machine.hooks, "--host", "box:4")
    machine.cards = machine.root.json("gpus")
    return machine


def card_lines(host, *behaviours):
    return [
        f"card {behaviour} {card['uuid']} {card['minor']} 0000{card['pci']} 40960 NVIDIA A100"
        for card, behaviour in zip(host.cards, behaviours, strict=False)
    ]


def test_the_sensor_counts_cards_and_not_processes_and_outlasts_a_hang(host):
    nvml = FakeNvml(host.top / "nvml")
    host.root.configure('probe_timeout = "2s"')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**host.root.env, "LD_LIBRARY_PATH": str(nvml.folder)}
    uuids = [card["uuid"] for card in host.cards]
    busy = [f"process {uuids[0]} {pid} 9000 computes" for pid in (1, 2, 3)]
    nvml.say(*card_lines(host, "ok", "terse", "ok", "lost"), *busy, f"process {uuids[2]} 4 300 draws")
    with subprocess.Popen([host.hooks / "sensor"], env=env, **pipes) as sensor:

        def poll():
            sensor.stdin.write("\n")
            sensor.stdin.flush()
            assert sensor.stdout.readline() == "begin\n"
            return dict(line.strip().split(":", 2)[1:] for line in iter(sensor.stdout.readline, "end\n"))

        until(lambda: poll()["gpu"] == "2")
        nvml.say(*card_lines(host, "ok", "ok", "ok", "hang"))
        assert poll()["gpu"] == "2"
        until(lambda: poll()["gpu"] == "3")
        sensor.stdin.write("quit\n")
        sensor.stdin.flush()
        assert sensor.wait(60) == 0


def wrap(host, folder, script="open-gpus", applied="", code=0, under=()):
    """Runs the wrapper in a job's folder with a script for its shepherd, and returns what that printed."""
    program = host.root.write("stand-in", f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)
    runs = "".join(f"before {name} runs {program}\n" for name in ("box", "node1", "node2"))
    (host.hooks / "applied").write_text(f"berth-applied 1\nrsmap yes\n{runs}{applied}")
    options = {"cwd": folder, "env": host.root.env, "capture_output": True, "text": True}
    result = subprocess.run([*under, host.hooks / "shepherd"], check=False, **options)
    assert result.returncode == code, result
    return result.stdout


def plain_job(host, environment):
    folder = host.top / "active_jobs/7.1"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config").write_text("job_owner=alice\nhost=box\njob_name=j\nja_task_id=0\nhost_slots=1\n")
    (folder / "environment").write_text(environment)
    return folder


def shepherd(host, environment, code=0):
    """Returns the minors that the job opened."""
    return sorted(card.minor for card in opened(wrap(host, plain_job(host, environment), code=code)))


def ocs_job(host, sample, name, grant, job_file=None):
    """Lays out a job's folder as Open Cluster Scheduler wrote it, with execd's copy of the job if one is named."""
    folder = shutil.copytree(SAMPLES / "jobs" / sample, host.top / "active_jobs" / name)
    with open(folder / "environment", "a") as environment:
        environment.write(f"{grant}=1\n" if grant else "")
    if job_file:
        (host.top / "jobs/00/0000").mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLES / "job-files" / job_file, host.top / "jobs/00/0000" / name.split("/")[0].zfill(6))
    return folder


def indices(host, output):
    return [card["index"] for card in host.cards if card["uuid"] in {each.uuid for each in opened(output)}]


def test_a_shepherd_that_is_slow_to_enter_its_cgroup_has_not_left_it(host):
    # Without clone3 the shepherd enters by a write, and the wrapper's first looks come while that is delayed.
    slowly = [
        "strace",
        "-f",
        "-o",
        "/dev/null",
        "-e",
        "inject=clone3:error=ENOSYS",
        "-e",
        "inject=write:delay_enter=50ms",
    ]
    host.root.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # The leak check cannot run under a tracer.
    wrap(host, ocs_job(host, "plain-systemd", "52.1", "BERTH_GRANT_SLOT_1000"), "true", under=slowly)
    assert "had been moved" not in (host.root.record(52)["note"] or "")


def test_a_job_is_kept_out_of_the_engines_systemd_scope_and_its_record_can_be_read(host):
    folder = ocs_job(host, "plain-systemd", "52.1", "BERTH_GRANT_SLOT_1000")
    assert wrap(host, folder, "grep enable_systemd config") == "enable_systemd=0\n"
    record = host.root.record(52)
    assert (record["submit"], record["isolation"], record["note"]) == ("2026-12-27T10:32:36Z", host.isolation, None)
    assert "run `apply` again" in (host.home / "hook.log").read_text()


def test_a_parallel_task_off_the_master_host_gets_that_hosts_cards(host):
    assert indices(
        host, wrap(host, ocs_job(host, "parallel/task-on-slave", "49.1/1.node2", "BERTH_GRANT_SLOT_1000"))
    ) == [0, 1]
    scoped = ocs_job(host, "parallel/task-on-slave", "3.1/1.node2", "BERTH_GRANT_SCOPED", "scoped-on-slave")
    output = wrap(host, scoped, "open-gpus; grep SGE_HGR environment | tail -n 1")
    assert (indices(host, output), output.splitlines()[-1]) == ([1, 2], "SGE_HGR_gpu=gpu1 gpu2")


def test_a_scoped_request_that_cannot_be_read_puts_the_job_in_error(host):
    folder = ocs_job(host, "parallel/master", "49.1", "BERTH_GRANT_SCOPED")
    assert wrap(host, folder, code=30) == ""
    assert "its request has a scope, and berth cannot read" in (folder / "error").read_text()


def test_a_job_that_was_queued_before_the_hooks_gets_another_card_of_the_map_for_a_drained_one(host):
    folder = ocs_job(host, "plain", "2.1", None, "rsmap")
    assert indices(host, wrap(host, folder)) == [0]
    host.root("drain", "--engine", "sge", 0)
    assert indices(host, wrap(host, folder, applied="before node1 map 3(0 2-3)\n")) == [2]
    assert "other cards than gpu=0, which Grid Engine chose: GPU 0" in host.root.json("history", 2)[-1]["note"]


def test_a_process_that_root_moves_out_is_moved_back_and_the_record_says_so(host):
    top = "/sys/fs/cgroup" if host.isolation == "cgroup2" else "/sys/fs/cgroup/devices"
    # It is an orphan, and outlives the shepherd.
    strays = (
        f"echo 0 >{top}/cgroup.procs; until [[ $(open-gpus | wc -l) == 1 ]]; do :; done; echo $BASHPID >back; sleep 600"
    )
    folder = plain_job(host, "BERTH_GRANT_JOB_1000=1\n")
    wrap(host, folder, f"( ({strays}) &>/dev/null & ); until [[ -s back ]]; do sleep 0.01; done")
    record = host.root.record(7)
    assert record["isolation"] == "none"
    assert "had been moved to the cgroup /, where berth did not confine it, and was moved back" in record["note"]
    assert not alive(int((folder / "back").read_text()))


@pytest.mark.cgroup2
def test_what_ran_outside_between_two_looks_is_found_by_its_cpu_time(host):
    leaves = "echo 0 >/sys/fs/cgroup/cgroup.procs; for ((i = 0; i < 100000; i++)); do :; done"
    wrap(host, plain_job(host, "BERTH_GRANT_JOB_1000=1\n"), f"kill -STOP $PPID; ({leaves}); kill -CONT $PPID")
    record = host.root.record(7)
    assert (record["isolation"], "CPU time were spent outside its cgroup" in record["note"]) == ("none", True)


def test_a_job_whose_processes_come_and_go_stays_confined_in_its_record(host):
    script = "for _ in {1..300}; do (true & true &); /bin/true; done"
    wrap(host, plain_job(host, "BERTH_GRANT_JOB_1000=1\n"), script)
    record = host.root.record(7)
    assert (record["isolation"], record["note"]) == (host.isolation, None)


def test_ids_that_the_engine_grants_are_used_up_to_the_count(host):
    minors = [card["minor"] for card in host.cards]
    ids = f"gpu1 {host.cards[3]['uuid']} 0"
    assert shepherd(host, f"BERTH_GRANT_HOST_2000_gpu=1\nSGE_HGR_gpu={ids}\n") == sorted([minors[1], minors[3]])
    assert shepherd(host, f"BERTH_GRANT_HOST_0_gpu=1\nSGE_HGR_gpu={ids}\n") == []
    assert shepherd(host, "BERTH_GRANT_HOST_1000_gpu=1\nSGE_HGR_gpu=9\n", code=25) == []


def test_a_job_on_nvidias_cards_loses_an_inherited_list_of_amds(host):
    shepherd(host, "BERTH_GRANT_HOST_1000_gpu=1\nSGE_HGR_gpu=0\nROCR_VISIBLE_DEVICES=0\nHIP_VISIBLE_DEVICES=0\n")
    lines = (host.top / "active_jobs/7.1/environment").read_text().splitlines()
    assert sorted(line for line in lines if "VISIBLE" in line) == ["CUDA_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES="]


@pytest.mark.parametrize("name", ["index", "uuid"])
def test_a_step_of_an_unconfined_job_names_its_card_as_the_wrapper_did(host, name):
    card = host.cards[2]
    job = {"JOB_ID": "7", "SGE_JOB_SPOOL_DIR": str(host.top), "TMPDIR": str(host.alice.folder)}
    given = {"BERTH_GPU_UUIDS": card["uuid"], "CUDA_VISIBLE_DEVICES": str(card[name])}
    shown = host.alice.sh("echo $CUDA_VISIBLE_DEVICES", "--engine", "sge", "--gpus", 1, env=job | given)
    assert shown.strip() == str(card[name])


def test_a_host_that_cannot_confine_starts_no_job(host):
    with host.mounted("-t", "tmpfs", "-o", "ro", "none", "/sys/fs/cgroup"):
        assert shepherd(host, "BERTH_GRANT_JOB_1000=1\n", code=8) == []
    assert "cannot be confined" in Path(host.top / "active_jobs/7.1/error").read_text()
