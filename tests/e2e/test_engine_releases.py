"""Releases of the engines that CI cannot run: Open Cluster Scheduler by its real output, and those yet to come."""

import json
import re
import socket
import subprocess

import pytest

from harness import ROOT

SAMPLES = ROOT / "tests/samples/ocs-9.1"


def stand_in(berth, name, script):
    """Returns the variables with which berth finds it."""
    berth.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return {"PATH": f"{berth.folder}:{berth.env['PATH']}"}


@pytest.mark.parametrize(
    ("engine", "program", "known", "newer"),
    [("slurm", "slurmd", "slurm 26.05.3", "slurm 26.11.0"), ("sge", "qconf", "OCS 9.1.4", "OCS 9.2.0")],
)
def test_setup_and_doctor_warn_of_a_release_that_berth_does_not_know(berth, engine, program, known, newer):
    conf = berth.write("slurm.conf", "ClusterName=c\nNodeName=n1\n")
    for release in known, newer:
        env = {**stand_in(berth, program, f"echo {release}"), "BERTH_SIMULATE": None, "SLURM_CONF": str(conf)}
        hosts = ["--host", "n1:4"] if engine == "sge" else []
        said = berth("setup", engine, "--force", "--out", "hooks", *hosts, env=env).stderr
        findings = json.loads(berth("doctor", "--engine", engine, "--json", env=env, code=None).stdout)
        warnings = [each["message"] for each in findings if each["rule"] == "unknown-engine-release"]
        assert len(warnings) == said.count("may record or confine jobs wrongly") == (release == newer)
    assert newer.split()[1].removesuffix(".0") in warnings[0]


def test_the_jsv_marks_a_request_with_scopes_and_checks_its_numbers(berth):
    berth.write("applied", "berth-applied 1\nper slot\n")
    sent = (SAMPLES / "jsv-scoped.txt").read_text()

    def answer(job):
        with berth.start("hook", "sge-jsv", berth.folder, stdin=subprocess.PIPE) as jsv:
            return jsv.communicate(job)[0].splitlines()[2:]

    scoped, plain = re.findall(r"START\n.*?BEGIN\n", sent, re.DOTALL)
    assert answer(scoped) == ["ENV ADD BERTH_GRANT_SCOPED 1", "RESULT STATE CORRECT"]
    assert answer(plain) == ["ENV ADD BERTH_GRANT_SLOT_1000 1", "PARAM l_hard gpu=1", "RESULT STATE CORRECT"]
    assert "gpu=1.5 is not a whole number" in answer(scoped.replace("gpu=2", "gpu=1.5"))[0]


def test_check_knows_scopes_and_maps(berth):
    cell = [SAMPLES / name for name in ("qconf-sc-rsmap.txt", "qconf-se-rsmap-names.txt", "qconf-se-rsmap-range.txt")]

    def faults(*directives):
        lines = "".join(f"#$ {each}\n" for each in ["-pe two 8", *directives])
        script = berth.write("job.sh", f"#!/bin/sh\n{lines}mpirun ./solver\n")
        found = json.loads(berth("check", "--json", *cell, script, code=None).stdout)
        return [each["message"] for each in found if each["severity"] != "note"]

    assert faults("-scope master -l gpu=2", "-scope slave -l gpu=1", "-bunit C -bamount 2") == []
    assert faults("-scope master -l gpu=2", "-scope slave -l gpu=0") == []
    assert faults("-scope master -l gpu=2", "-l gpu=1") == ["gpu is set twice, and '1' wins"]
    assert faults("-scope worker -l gpu=1") == ["qsub has no scope 'worker'"]
    assert "cannot be asked for both" in faults("-l gpu=1", "-scope master -l gpu=2")[0]


def test_wait_reads_both_accounting_files_of_a_cell(berth):
    common = berth.folder / "cell/default/common"
    common.mkdir(parents=True)
    (common / "accounting").write_bytes((SAMPLES / "accounting-old-format").read_bytes())
    rows = (SAMPLES / "accounting.jsonl").read_text()
    (common / "accounting.jsonl").write_text(rows.replace("1798367144022024", "1798367144022024000"))
    stand_in(berth, "qconf", "echo OCS 9.1.4")
    env = {**stand_in(berth, "qstat", "echo '<unknown_jobs/>'"), "SGE_ROOT": str(berth.folder / "cell")}

    def wait(job, code):
        return berth("wait", "--engine", "sge", job, env=env, code=code).stderr

    assert wait(2, 0) == ""
    assert ["CANCELLED" in wait(23, 1), "TIMEOUT" in wait(24, 1), "TIMEOUT" in wait(63, 1)] == [True] * 3
    assert "job 19's end_time as '1798367144022024000'" in wait(19, 1)
    assert "job 31 may have failed" in wait(31, 0)
    stand_in(berth, "qconf", "echo OCS 9.1.5")
    assert wait(31, 0) == ""


def test_sync_takes_back_what_the_first_release_set_aside(berth):
    done, started = berth.home / "spool/done", berth.home / "spool/open"
    done.mkdir(parents=True)
    started.mkdir()
    record = {"engine": "sge", "job": "52", "start": "2026-12-27T10:32:37Z"}
    record |= {"submit": "56989955-01-01T00:00:00Z", "isolation": "cgroup2"}
    for folder, state in (started, "RUNNING"), (done, "COMPLETED"):
        text = f"{socket.gethostname()} an-earlier-boot\n{json.dumps({**record, 'state': state})}\n"
        (folder / "52@node2@1798367557.0.json.unreadable").write_text(text)
    (done / "53@node2@1798367557.0.json.unreadable").write_text("damaged\n")
    berth("history", "sync")
    found = berth.record(52)
    assert (found["state"], found["submit"][:10], found["isolation"]) == ("COMPLETED", "2026-12-27", None)
    assert [path.name[:2] for path in (*done.iterdir(), *started.iterdir())] == ["53"]
