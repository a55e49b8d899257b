"""Assignment, confinement and records on a real Grid Engine, whose site already has a complex and hooks of its own."""

import itertools
import random
import subprocess

import pytest
from cell import cell

from harness import Terminal, opened, remembered, until

SITE_JSV = """#!/bin/sh
while read -r line; do
    case $line in
        START) name=; echo STARTED ;;
        'PARAM N '*) name=${line#PARAM N } ;;
        QUIT) exit ;;
        BEGIN) case $name in
            banned) echo RESULT STATE REJECT the site says no ;;
            doubled) echo PARAM l_hard gpus=2; echo RESULT STATE CORRECT ;;
            *) echo PARAM N discarded; echo RESULT STATE ACCEPT ;;
        esac ;;
    esac
done
"""
SITE_SENSOR = "#!/bin/sh\nwhile read -r l; do [ \"$l\" != quit ] || exit; printf 'begin\\nend\\n'; done\n"
SITE_SHEPHERD = "#!/bin/sh\necho SITE_WRAPPER=yes >>environment\nexec sge_shepherd -bg\n"
STATE = "qconf -sc; qconf -sconf | sort; qconf -sconfl; qconf -sconf node2; qconf -se node1 | grep complex_values"
SHOW = "open-gpus; echo done"
HOLD = f"{SHOW}; sleep 600"


@pytest.fixture(scope="module")
def lab():
    with cell() as made:
        for name, text in ("jsv", SITE_JSV), ("sensor", SITE_SENSOR), ("shepherd", SITE_SHEPHERD):
            (made.top / f"site-{name}").write_text(text)
            (made.top / f"site-{name}").chmod(0o755)
        made.admin(f"""cd /run; (qconf -sc; echo 'gpus g INT <= YES YES 0 0') >c; qconf -Mc c
            qconf -mattr exechost complex_values gpus=3 node1
            echo 'shepherd_cmd {made.top}/site-shepherd' >node2; qconf -Aconf node2
            qconf -sconf | sed -e 's|^jsv_url.*|jsv_url script:{made.top}/site-jsv|' \\
                -e 's|^load_sensor.*|load_sensor {made.top}/site-sensor|' >global; qconf -Mconf global""")
        made.before = made.admin(STATE)
        made.early = made.qsub(SHOW, "-h", "-l", "g=2"), made.qsub(SHOW, "-h", "-pe", "smp", "3", "-l", "g=1")
        made.set_up()
        made.dry_run = made.admin(f"{made.hooks}/apply --dry-run")
        made.after_dry_run = made.admin(STATE)
        applying = made.run(made.hooks / "apply", user="root")
        made.applied, made.remarks = applying.stdout, applying.stderr
        made.run("qrls", *made.early)
        made.early = [made.output(job) for job in made.early]
        yield made


@pytest.fixture(autouse=True)
def _settle(lab):
    yield
    lab.settle()


def offered(lab, host):
    return lab.admin(f"qconf -se {host} | tr -d ' \\\\\\n'").split("load_values")[1]


def stop_execd(lab, host):
    pid = f"$(cat {lab.top}/lab/spool/execd/{host}/execd.pid)"
    return f"p={pid}; kill $p; while kill -0 $p 2>/dev/null; do sleep 0.1; done"


def start_execd(lab):
    return "systemctl restart lab-execd" if lab.has_systemd else "sge_execd >/dev/null 2>&1"


def claim_pids(lab, job):
    """The wrapper and the shepherd of a job on node1."""
    wrapper = lab.admin(f"ls /run/berth-sge/job-{job}-*.claim", host="node1").strip().split("-")[-1].split(".")[0]
    return wrapper, lab.admin(f"cat {lab.top}/lab/spool/execd/node1/active_jobs/{job}.1/pid").strip()


def test_apply_says_what_it_changes_and_can_be_repeated(lab):
    assert lab.after_dry_run == lab.before
    assert lab.applied == lab.dry_run
    assert "node1: gpus: 3 -> 4" in lab.applied
    assert lab.remarks == "berth: waiting for the hosts to take up the hooks\n"
    assert all(f"site-{name} stays" in lab.applied for name in ("jsv", "sensor", "shepherd"))
    assert lab.admin(f"{lab.hooks}/apply") == "nothing to change\n"
    assert lab.json("check", lab.hooks) == []
    assert {each["severity"] for each in lab.json("check", "--engine", "sge", user="root")} <= {"note"}


def test_jobs_that_were_queued_before_get_their_cards(lab):
    assert [len(opened(output)) for output in lab.early] == [2, 3]


def test_the_sites_own_hooks_still_run(lab):
    assert "the site says no" in lab.run("qsub", "-N", "banned", "-b", "y", "true", code=1).stderr
    job = lab.qsub(f"echo $SITE_WRAPPER $JOB_NAME; {SHOW}", "-N", "doubled", "-l", "h=node2")
    assert len(opened(lab.output(job))) == 2
    assert lab.output(lab.qsub("echo $SITE_WRAPPER $JOB_NAME done", "-N", "kept", "-l", "h=node2")) == "yes kept "


def test_story_5_jobs_share_a_host_and_each_has_its_own_cards(lab):
    until(lambda: lab.admin("qhost -F gpus").count("gpus=4") == 2)
    script = f"echo $CUDA_VISIBLE_DEVICES/$BERTH_GPU_UUIDS/; berth doctor; {HOLD}"
    jobs = [lab.qsub(script, "-l", f"h=node1,gpus={count}") for count in (1, 2, 1)] + [
        lab.qsub(script, "-l", "h=node1")
    ]
    outputs = [lab.output(job) for job in jobs]
    assert [len(opened(text)) for text in outputs] == [1, 2, 1, 0]
    assert len(set().union(*map(opened, outputs))) == 4
    assert [text.split("/")[0] for text in outputs] == ["0", "0,1", "0", ""]
    for job, text in zip(jobs, outputs, strict=True):
        (record,) = lab.json("history", job)
        assert (record["engine"], record["user"], record["isolation"]) == ("sge", "alice", "cgroup2")
        assert remembered(record) == opened(text)
        assert text.split("/")[1] == ",".join(gpu["uuid"] for gpu in record["gpus"])
        assert "no faults" in text
    until(lambda: "gpus=0" in offered(lab, "node1"))
    lab.variables["BERTH_HOME"], home = "/run/nothing", lab.variables["BERTH_HOME"]
    holders = [gpu["job"] for gpu in lab.json("gpus") if gpu["host"] == "node1"]
    lab.variables["BERTH_HOME"] = home
    assert sorted(holders) == sorted([*jobs[:3], jobs[1]])


def test_arrays_and_parallel_jobs(lab):
    array = lab.qsub(f"echo $BERTH_JOB_ID; {SHOW}", "-t", "1-3", "-l", "g=1")
    shared = lab.qsub(SHOW, "-pe", "smp", "3", "-l", "g=0.333")
    for task in 1, 2, 3:
        text = lab.output(f"{array}.{task}")
        assert text.startswith(f"{array}_{task}\n")
        assert [remembered(record) for record in lab.ended(f"{array}_{task}")] == [opened(text)]
    assert len(opened(lab.output(shared))) == 1

    # A task may change the job's variables, and add to them.
    forged = "-v BERTH_GRANT_SLOT_1000=4,BERTH_GRANT_SLOT_2000=1"
    task = f"qrsh -inherit {forged} $host 'open-gpus; sleep 1'"
    script = f"for host in node1 node1 node2 node2; do {task} & done; wait; {SHOW}"
    job = lab.qsub(script.replace("open-gpus;", f"{lab.top}/open-gpus;"), "-pe", "two", "4", "-l", "g=1")
    text = lab.output(job)
    assert len(text.splitlines()) == 10
    assert sorted(card.host for card in opened(text)) == ["node1", "node1", "node2", "node2"]
    until(lambda: not lab.leftovers())
    assert [(record["state"], remembered(record)) for record in lab.ended(job)] == [("COMPLETED", opened(text))]


def test_a_parallel_environment_that_no_queue_offers_is_not_chosen(lab):
    lab.admin("cd /run; qconf -sp smp | sed 's/^pe_name.*/pe_name mp/' >mp; qconf -Ap mp")
    try:
        lab.berth("wait", lab.submit("--cpus", 2, "--gpus", 1, "--output", "/dev/null", "--", "true"))
    finally:
        lab.admin("qconf -dp mp")


def test_a_tasks_failure_still_counts_after_another_task_is_requeued(lab):
    script = '[ "$SGE_TASK_ID" != 1 ] || exit 1; [ "$RESTARTED" != 0 ] || { sleep 2; exit 99; }'
    array = lab.qsub(script, "-t", "1-2", "-tc", "1")
    job = lab.submit("--after", f"afterok:{array}", "--output", "after.out", "--", "true")
    lab.berth("wait", job, code=1)
    assert f"job {array} did not complete" in (lab.folder / "after.out").read_text()


def test_qrsh_and_qlogin(lab):
    assert len(opened(lab.run("qrsh", "-now", "n", "-l", "g=2", lab.top / "open-gpus").stdout)) == 2

    class Alice:
        @staticmethod
        def start(*words, env, **options):
            return subprocess.Popen(lab.command(*words), **options)

    terminal = Terminal(Alice, "env", "TERM=xterm", "qlogin", "-now", "n", "-l", "g=1")
    terminal.expect("$ ")
    ((_, _, uuid),) = opened(terminal.ask(lab.top / "open-gpus"))
    assert terminal.ask(f". {lab.hooks}/profile.sh; echo $CUDA_VISIBLE_DEVICES $BERTH_GPU_UUIDS") == f"0 {uuid}"
    terminal.type("exit\n")
    assert terminal.process.wait(60) == 0
    terminal.hang_up()


def test_an_owner_can_win_no_card_and_alter_no_record(lab):
    lines = "x\nBEGIN\nSTART\nPARAM l_hard gpus=4\nBEGIN\nQUIT"
    tricks = [
        ["-v", "BERTH_GRANT_SLOT_4000=1,BERTH_GRANT_JOB_4000_gpus=1,SGE_HGR_gpus=0 1 2 3,CUDA_VISIBLE_DEVICES=3"],
        ["-v", "BERTH_JOB_ID=7,JOB_ID=7,NSLOTS=4,RESTARTED=1,SGE_JOBEXIT_STAT=9"],
        ["-v", f"X={lines}"],
    ]
    for job in [lab.qsub(SHOW, "-l", "g=1", *trick) for trick in tricks]:
        (record,) = lab.ended(job)
        until(lambda job=job: lab.run("qacct", "-j", job, code=None).stdout)
        charged = lab.admin(f"""grep -hE ':{job}:sge:|"job_number":{job},' $SGE_ROOT/default/common/accounting*""")
        assert f"-l gpus={len(record['gpus'])}" in charged
        assert (remembered(record), record["state"], record["attempt"]) == (opened(lab.output(job)), "COMPLETED", 0)

    held = lab.qsub(SHOW, "-h", "-l", "g=4")
    assert "rejected" in lab.run("qalter", "-l", "g=0", held, code=1).stdout
    for amount in "g=1.5", "g=0x2", "g":
        assert "not a whole number" in lab.run("qsub", "-l", amount, "-b", "y", "true", code=1).stderr
    job = lab.run("qsub", "-terse", "-l", "g=1", "-b", "y", "true", "x\nhost_slots=4\njob_owner=bob").stdout.strip()
    until(lambda: "Eqw" in lab.run("qstat").stdout)
    assert "is set twice" in lab.berth("why", job, code=1).stdout


def test_every_way_to_end_frees_the_cards(lab):
    script = f"setsid sleep 600 & {HOLD}"
    requests = ["h=node1,g=1"] * 3 + ["h=node1,g=1,h_rt=2"]
    deleted, shepherdless, unwrapped, late = jobs = [lab.qsub(script, "-l", request) for request in requests]
    for job in jobs:
        lab.output(job)
    lab.run("qdel", deleted)
    lab.admin(f"kill -9 {claim_pids(lab, shepherdless)[1]} {claim_pids(lab, unwrapped)[0]}", host="node1")
    assert [lab.ended(job)[0]["state"] for job in jobs] == ["CANCELLED", "LOST", "LOST", "TIMEOUT"]
    until(lambda: not lab.leftovers())
    assert lab.run("pgrep", "-u", "alice", "sleep", host="node1", code=1).stdout == ""
    lab.berth("history", "sync", user="root")
    assert lab.json("history", late)[0]["state"] == "TIMEOUT"


def test_an_execd_restart_and_a_reboot(lab):
    stop, start = stop_execd(lab, "node1"), start_execd(lab)
    first = lab.qsub(HOLD, "-l", "h=node1,g=2")
    kept = opened(lab.output(first))
    lab.admin(f"{stop}; {start}", host="node1")
    second = lab.qsub(HOLD, "-l", "h=node1,g=2")
    assert len(kept | opened(lab.output(second))) == 4
    lab.run("qdel", first)
    until(lambda: f"job-{first}-" not in lab.leftovers())

    # What a reboot does: the processes, the cgroups and /run are gone.
    wrapper, _ = claim_pids(lab, second)
    lab.admin(
        f"""{stop}; cgroup=$(find /sys/fs/cgroup -name 'job-*'); kill -9 {wrapper}; echo 1 >$cgroup/cgroup.kill
        until rmdir $cgroup 2>/dev/null || [ ! -d $cgroup ]; do sleep 0.1; done; rm -r /run/berth-sge
        sed -i '1s/ .*/ an-earlier-boot/' {lab.top}/home/spool/open/{second}@*; {start}""",
        host="node1",
    )
    assert lab.json("history", second, host="node1")[0]["state"] == "LOST"
    lab.berth("history", "sync", user="root", host="node1")
    until(lambda: lab.berth("history", "sync", user="root") and lab.json("history", first)[0]["state"] == "CANCELLED")
    assert len(opened(lab.output(lab.qsub(SHOW, "-l", "h=node1,g=4")))) == 4


def test_a_job_whose_card_has_gone_is_requeued_with_the_reason(lab):
    sensor = lab.admin("pgrep -f '^[^ ]*berth hook sge-sensor'", host="node1").strip()
    until(lambda: "gpus=4" in offered(lab, "node1"))
    lab.admin(
        f"kill -STOP {sensor}; mount --bind /dev/null /proc/driver/nvidia/gpus/0000:c1:00.0/information", host="node1"
    )
    try:
        job = lab.qsub(SHOW, "-l", "h=node1,g=4")
        (refused,) = lab.ended(job)
        assert (refused["state"], refused["gpus"]) == ("REQUEUED", [])
        lab.admin(f"kill -CONT {sensor}", host="node1")
        until(lambda: "gpus=3" in offered(lab, "node1"))
        until(lambda: "it needs 4 GPUs, and node1 has 3 free" in lab.berth("why", job).stdout)
        assert not (lab.folder / f"{job}.out").exists()
    finally:
        lab.admin(f"kill -CONT {sensor}; umount /proc/driver/nvidia/gpus/0000:c1:00.0/information", host="node1")
    assert len(opened(lab.output(job))) == 4


# The job stands in for the driver, and writes to what stands in for the kernel's log.
BREAKS_ITS_CARD = """card=$(grep -l "$BERTH_GPU_UUIDS" /proc/driver/nvidia/gpus/*/information | cut -d/ -f6)
sleep 1
now=$(cut -d. -f1 /proc/uptime)
echo "3,$now,${now}999999,-;NVRM: Xid (PCI:${card%.0}): 119, Timeout waiting for RPC from GSP" >>/dev/kmsg
sleep 1
exit 1"""


def test_a_job_that_brings_out_a_fault_in_every_card_runs_again_only_twice(lab):
    lab.admin("install -m 666 /dev/null /dev/kmsg", host="node1")
    job = lab.qsub(BREAKS_ITS_CARD, "-l", "h=node1,g=1", "-r", "y", "-v", "BERTH_REQUEUE=1")
    drained = lab.top / "home/health/drained"
    try:
        until(lambda: lab.json("history", job, "--state", "FAILED"), "its last run")
        runs = [each for each in lab.ended(job) if each["gpus"]]
        assert [each["state"] for each in runs] == ["REQUEUED", "REQUEUED", "FAILED"]
        assert sorted(path.name for path in drained.iterdir()) == sorted(each["gpus"][0]["uuid"] for each in runs)
    finally:
        lab.settle()
        lab.berth("resume", 0, 1, 2, 3, host="node1", user="root")


def test_a_hundred_jobs_with_deletions_and_kills(lab):
    chance = random.Random(5)
    locks = lab.top / "locks"
    locks.mkdir()
    locks.chmod(0o777)
    # Each job locks its cards for as long as any of its processes lives.
    (lab.top / "worker").write_text(f"""#!/bin/bash
        for uuid in $({lab.top}/open-gpus | cut -d' ' -f3); do
            exec {{fd}}>>{locks}/$uuid; flock -n $fd || echo $JOB_ID >>{locks}/twice; n=$((n + 1))
        done
        [ "${{n:-0}}" = $1 ] || echo $JOB_ID >>{locks}/wrong
        sleep $2""")
    (lab.top / "worker").chmod(0o755)
    lines, victims = [], []
    for number in range(100):
        gpus, slots = chance.choice([(0, 1), (0, 1), (1, 1), (1, 1), (1, 1), (1, 2), (2, 1)])
        fate = chance.choice(["ends"] * 17 + ["qdel", "wrapper", "shepherd"])
        request = f"-l g={gpus} -pe smp {slots} -N {fate}{number} -o /dev/null -j y"
        lines.append(f"qsub -terse {request} -b y {lab.top}/worker {gpus * slots} {0.2 if fate == 'ends' else 600}")
        victims.append(fate)
    jobs = lab.run("sh", "-ec", "\n".join(lines)).stdout.split()
    fates = {job: fate for job, fate in zip(jobs, victims, strict=True) if fate != "ends"}

    def strike(record):
        job, fate = record["job"], fates[record["job"]]
        folder = lab.top / f"lab/spool/execd/{record['host']}/active_jobs/{job}.1"
        if (folder / "job_pid").exists():
            shepherd = (folder / "pid").read_text().strip()
            orders = {"qdel": f"qdel {job}", "shepherd": f"kill -9 {shepherd}"}
            order = orders.get(fate, f"kill -9 $(ps -o ppid= -p {shepherd})")
            lab.admin(order, host="master" if fate == "qdel" else record["host"])
            del fates[job]

    while fates:
        running = until(lambda: [each for each in lab.json("history", "--state", "RUNNING") if each["job"] in fates])
        for record in running:
            strike(record)
    lab.berth("wait", code=None)
    until(lambda: not lab.leftovers())
    assert [path.name for path in locks.iterdir() if "GPU-" not in path.name] == []
    ran = [each for each in lab.json("history", "--all") if each["job"] in jobs and each["start"]]
    assert sorted(each["job"] for each in ran) == sorted(jobs)
    for one, other in itertools.combinations(ran, 2):
        assert not remembered(one) & remembered(other) or one["end"] <= other["start"] or other["end"] <= one["start"]


def test_a_job_that_is_moved_out_of_its_cgroup_is_not_recorded_as_confined(lab):
    job = lab.qsub(HOLD, "-l", "h=node1,g=1")
    lab.output(job)
    lab.berth("history", "sync", user="root")
    assert lab.json("history", job)[0]["isolation"] == "cgroup2"
    pid = f"$(cat {lab.top}/lab/spool/execd/node1/active_jobs/{job}.1/job_pid)"
    lab.admin(f"echo {pid} >/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cgroup.procs", host="node1")
    until(lambda: lab.json("history", job)[0]["isolation"] == "none")
    assert "1 forwarded" in lab.berth("history", "sync", user="root").stdout
    assert f"/job-{job}-" in lab.admin(f"cat /proc/{pid}/cgroup", host="node1")
    lab.admin(f"kill -9 {claim_pids(lab, job)[0]}", host="node1")
    (record,) = lab.ended(job)
    assert (record["state"], record["isolation"], "was moved back" in record["note"]) == ("LOST", "none", True)


def test_apply_turns_off_the_scopes_of_an_engine_that_says_it_has_them(lab):
    """`remove` is to undo this too."""
    qconf = lab.top / "newer/qconf"
    qconf.parent.mkdir()
    qconf.write_text('#!/bin/sh\n[ "$1" != -help ] || exec echo OCS 9.7.0\nPATH=${PATH#*:} exec qconf "$@"\n')
    qconf.chmod(0o755)
    apply = ["env", f"PATH={qconf.parent}:{lab.variables['PATH']}", lab.hooks / "apply"]
    assert "this is OCS 9.7.0" in lab.run(*apply, user="root").stderr
    assert lab.admin("qconf -sconf node1,node2").count("ENABLE_SYSTEMD=false") == 2
    assert lab.run(*apply, user="root").stdout == "nothing to change\n"


def test_remove_restores_the_cell(lab):
    lab.admin(f"{lab.hooks}/remove")
    assert lab.admin(STATE) == lab.before
    assert lab.admin(f"{lab.hooks}/remove") == "nothing to change\n"


def test_apply_refuses_what_would_not_hold(lab):
    lab.admin("cd /run; (qconf -sc; echo 'label label STRING == YES NO NONE 0') >c; qconf -Mc c")
    before = lab.admin(STATE)
    for options, cause in (["--per", "job"], "is not counted per job"), (["--resource", "label"], "not a consumable"):
        assert cause in lab.run(lab.hooks / "apply", *options, user="root", code=1).stderr
    assert lab.admin(STATE) == before


def test_a_jsv_that_qmaster_cannot_run_is_taken_back(lab):
    # qconf looks only at the script, and the master host lacks the program behind it.
    jsv = lab.hooks / "jsv"
    jsv.write_text(jsv.read_text().replace(f"{lab.top}/berth ", f"{lab.top}/absent/berth "))
    assert "jsv_url was put back" in lab.run(lab.hooks / "apply", user="root", code=1).stderr
    assert f"{lab.top}/site-jsv" in lab.admin("qconf -sconf")
    lab.qsub("true")
