"""What Open Cluster Scheduler 9 does and Grid Engine 8.1.9 does not. LAB_ENGINE must name an installed one."""

import os
import re
from datetime import datetime, timezone

import pytest
from cell import cell

from harness import opened, remembered, until

pytestmark = pytest.mark.ocs
SHOW = "echo ids=$SGE_HGR_gpu; open-gpus; echo done"
HOLD = f"{SHOW}; sleep 600"
MASTER_ON_NODE1 = ["-scope", "master", "-q", "all.q@node1", "-scope", "global"]
NAMES = {"node1": "4(0-3)", "node2": "3(gpu1 gpu2 gpu3)"}


@pytest.fixture(scope="module")
def lab():
    """Its GPUs are an RSMAP, of which node2's leaves out card 0."""
    if not os.environ.get("LAB_ENGINE"):
        pytest.skip("needs LAB_ENGINE")
    with cell() as made:
        made.release = tuple(map(int, re.findall(r"\d+", made.admin("qconf -help | head -n 1"))[:3]))
        made.admin("cd /run; (qconf -sc; echo 'gpu gpu RSMAP <= YES YES 0 0') >c; qconf -Mc c")
        for host, ids in NAMES.items():
            edit(
                made,
                "e",
                host,
                f"s/^complex_values.*/complex_values slots=8,gpu={ids}/; /^load_values/d; /^processors/d",
            )
        # The scheduler can miss the only place for a job with scopes, unless it tries the master's host first.
        edit(made, "q", "all.q", "s/^seq_no.*/seq_no 1,[node2=2]/")
        made.admin("cd /run; qconf -ssconf | sed 's/^queue_sort_method.*/queue_sort_method seqno/' >s; qconf -Msconf s")
        made.set_up()
        made.applied = made.admin(f"{made.hooks}/apply")
        yield made


@pytest.fixture(autouse=True)
def _settle(lab):
    yield
    lab.settle()


def edit(lab, kind, name, script):
    lab.admin(f"cd /run; SGE_SINGLE_LINE=1 qconf -s{kind} {name} | sed '{script}' >{name}; qconf -M{kind} {name}")


def indices(record, host):
    return [gpu["index"] for gpu in record["gpus"] if gpu["host"] == host]


def on_both_hosts(lab, *request):
    """Runs a task on each host of a job with two slots on each, and returns its record and what it printed."""
    task = f"qrsh -inherit $host 'echo $(hostname) ids=$SGE_HGR_gpu; {lab.top}/open-gpus'"
    script = f"for host in node1 node2; do {task}; done; echo done"
    job = lab.qsub(script, "-pe", "two", "4", *MASTER_ON_NODE1, *request)
    text = lab.output(job)
    until(lambda: f"job-{job}-" not in lab.leftovers())
    (record,) = lab.ended(job)
    assert remembered(record) == opened(text)
    return record, text


def test_check_accepts_the_cell(lab):
    assert {each["severity"] for each in lab.json("check", "--engine", "sge", user="root")} <= {"note"}
    assert "unknown-engine-release" not in lab.berth("doctor", code=None).stdout


def test_the_times_of_a_waiting_job_and_of_its_record(lab):
    def is_recent(text):
        return (
            abs((datetime.fromisoformat(text.replace("Z", "+00:00")) - datetime.now(timezone.utc)).total_seconds())
            < 600
        )

    job = lab.qsub("true", "-h", "-l", "gpu=1")
    assert is_recent(lab.json("queue")[0]["submit"])
    lab.run("qrls", job)
    assert is_recent(lab.ended(job)[0]["submit"])


@pytest.mark.parametrize("form", ["old_accounting=true", "old_accounting=false"])
def test_accounting_alone_tells_each_end_from_the_others(lab, form):
    edit(lab, "conf", "global", f"s/^reporting_params.*/reporting_params accounting=true flush_time=00:00:01 {form}/")
    jobs = [lab.qsub(script, *options) for script, *options in (["true"], ["exit 3"], [HOLD], [HOLD, "-l", "h_rt=2"])]
    lab.output(jobs[2])
    lab.run("qdel", jobs[2])
    elsewhere = ["env", "BERTH_HOME=/run/nothing", "berth"]
    assert lab.run(*elsewhere, "wait", jobs[0]).stderr == ""
    for job, state in zip(jobs[1:], ["FAILED", "CANCELLED", "TIMEOUT"], strict=True):
        assert state in lab.run(*elsewhere, "wait", job, code=1).stderr
    lab.berth("wait", lab.submit("--gpus", 1, "--after", f"afterok:{jobs[0]}", "--output", "/dev/null", "--", "true"))


def test_a_failed_parallel_job_is_not_taken_for_a_success_in_silence(lab):
    job = lab.submit("--cpus", 2, "--nodelist", "node1", "--output", "/dev/null", "--", "sh", "-c", "exit 3")
    assert "exit code 3" in lab.berth("wait", job, code=1).stderr
    lab.berth("wait", lab.submit("--after", f"afterok:{job}", "--output", "after.out", "--", "true"), code=1)
    assert f"job {job} did not complete" in (lab.folder / "after.out").read_text()
    without_history = lab.run("env", "BERTH_HOME=/run/nothing", "berth", "wait", job, code=None).stderr
    assert ("may have failed" if lab.release <= (9, 1, 4) else "exit code 3") in without_history


def test_each_host_of_a_parallel_job_uses_the_ids_that_were_granted_there(lab):
    first = lab.qsub(HOLD, "-l", "h=node1,gpu=2")
    assert "ids=0 1\n" in lab.output(first)
    record, text = on_both_hosts(lab, "-l", "gpu=1")
    assert (indices(record, "node1"), indices(record, "node2"), record["note"]) == ([2, 3], [1, 2], None)
    assert {"node1 ids=2 3", "node2 ids=gpu1 gpu2"} <= set(text.splitlines())


@pytest.mark.parametrize(
    ("first_task", "ignores_slaves", "on_master"), [("FALSE", "FALSE", 4), ("TRUE", "FALSE", 3), ("FALSE", "TRUE", 2)]
)
def test_a_request_with_scopes_gets_what_the_engine_debits(lab, first_task, ignores_slaves, on_master):
    rules = f"s/^job_is_first_task.*/job_is_first_task {first_task}/; "
    rules += f"s/^ign_sreq_on_mhost.*/ign_sreq_on_mhost {ignores_slaves}/"
    request = ["-scope", "master", "-l", "gpu=2", "-scope", "slave", "-l", "gpu=1"]
    edit(lab, "p", "two", rules)
    job = lab.qsub(HOLD, "-pe", "two", "4", *MASTER_ON_NODE1, *request)
    assert len(opened(lab.output(job))) == on_master
    assert f"hc:gpu={4 - on_master}" in lab.admin("qhost -F gpu -h node1").replace("hl:", "hc:")
    if ignores_slaves == "FALSE":
        assert lab.json("queue")[0]["gpu_count"] == on_master + 2
    lab.settle()
    record, _ = on_both_hosts(lab, *request)
    assert (len(indices(record, "node1")), len(indices(record, "node2"))) == (on_master, 2)


def test_a_drained_card_is_replaced_by_another_of_the_map_and_no_more_jobs_come_than_fit(lab):
    lab.berth("drain", 1, "--reason", "it smells", host="node2", user="root")
    try:
        until(lambda: "gpu=2" in lab.admin("qhost -F gpu -h node2"))
        jobs = [lab.qsub(HOLD, "-l", "h=node2,gpu=1") for _ in range(2)]
        assert sorted(lab.output(job).splitlines()[0] for job in jobs) == ["ids=gpu2", "ids=gpu3"]
        (record,) = lab.json("history", jobs[0])
        assert re.fullmatch(
            "it got other cards than gpu=gpu1, which Grid Engine chose: .* is drained.*", record["note"]
        )
        until(lambda: "gpu=0" in lab.admin("qhost -F gpu -h node2"))
        assert "would wait" in lab.berth("why", "--gpus", 1, "--nodelist", "node2", code=None).stdout
    finally:
        lab.berth("resume", 1, host="node2", user="root")


def test_apply_refuses_a_cell_where_qalter_can_drop_a_request(lab):
    lab.admin("cd /run; qconf -sconf >before")
    for option in "global_l_hard", "master_l_hard", "slave_l_hard":
        edit(lab, "conf", "global", f"/^jsv_allowed_mod/d; $a jsv_allowed_mod ac,{option}")
        assert f"jsv_allowed_mod has '{option}'" in lab.run(lab.hooks / "apply", user="root", code=1).stderr
    lab.admin("cd /run; cp before global; qconf -Mconf global")


def test_a_job_stays_confined_when_the_engines_scopes_are_turned_on_again(lab):
    has_scopes = lab.release >= (9, 1)
    assert ("node1: execd_params: none -> ENABLE_SYSTEMD=false" in lab.applied) == has_scopes
    if not has_scopes or not lab.has_systemd:
        return
    edit(lab, "conf", "node1", "/^execd_params/d")
    log = lab.top / "home/hook.log"

    def kept_out():
        job = lab.qsub(SHOW, "-l", "h=node1,gpu=1")
        (record,) = lab.ended(job)
        assert (remembered(record), record["isolation"]) == (opened(lab.output(job)), "cgroup2")
        return log.exists() and f"job {job} was kept out of the engine's systemd scope" in log.read_text()

    until(kept_out, "execd to hear of the change")
    assert "ENABLE_SYSTEMD=false" in lab.admin(f"{lab.hooks}/apply")
