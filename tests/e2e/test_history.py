"""Looking records up, and moving them, in SQLite and in PostgreSQL."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

import histories
from cases import STORIES
from harness import after, uuids

pytestmark = pytest.mark.usefixtures("either_store")

SAMPLE = {
    "engine": "slurm",
    "cluster": "elm",
    "job": "502",
    "attempt": 0,
    "user": "alice",
    "name": "train",
    "state": "FAILED",
    "exit_code": 1,
    "start": "2026-03-02T09:15:04Z",
    "end": "2026-03-02T09:44:12Z",
    "gpus": [{"uuid": "GPU-9192cec0-1a28-fe0f-1b79-7cd3c0cb5e42", "host": "n1", "minor": 1, "pci": "0000:b1:00.0"}],
}


def lines(*records):
    return histories.lines(records)


def jobs(berth, *filters):
    return [record["job"] for record in berth.json("history", *filters)]


def test_the_card_of_a_job_is_known_while_it_runs_and_ever_after(berth):
    berth.submit("--gpus", 1, "--", *after("go"))
    berth("run", "--gpus", 1, "--", "false", code=1)
    assert (berth.record(1)["state"], berth.record(1)["end"]) == ("RUNNING", None)
    berth.write("go")
    berth("wait")
    card = berth.json("gpus")[1]
    berth("stop")
    berth.env["BERTH_SIMULATE"] = "1xT4"
    for name in card["uuid"], card["uuid"][:10], card["pci"], "/dev/nvidia1", "1", f"{card['host']}:1":
        assert jobs(berth, "--gpu", name) == ["2"]
    assert uuids(berth.record(2)) == [card["uuid"]]
    assert all(text in berth("history", 2).stdout for text in (card["uuid"], card["pci"], card["host"]))
    assert "give more of it" in berth("history", "--gpu", "GPU-", code=2).stderr
    assert "no job 99" in berth("history", 99).stderr


def test_filters(berth):
    berth("history", "import", "-", input=lines(SAMPLE, {**SAMPLE, "job": "503", "state": "CANCELLED", "user": "bob"}))
    berth("run", "--name", "here", "--", "true")
    assert jobs(berth, "--user", "bob") == jobs(berth, "--state", "cancelled,timeout") == ["503"]
    assert jobs(berth, "--host", "n1") == jobs(berth, "--until", "2026-03-04") == ["502", "503"]
    assert jobs(berth, "--since", "1h") == jobs(berth, "--name", "here") == ["1"]
    assert jobs(berth, "--failed", "--since", "2026-03-02T09:30:00Z") == ["502"]
    assert "--since: 'soon' is not a time" in berth("history", "--since", "soon", code=2).stderr


def test_only_the_latest_are_shown_unless_all_are_wanted(berth):
    berth("history", "import", "-", input=lines(*({**SAMPLE, "job": str(number)} for number in range(1, 61))))
    assert jobs(berth) == [str(number) for number in range(11, 61)]
    assert "--all" in berth("history").stderr
    assert len(jobs(berth, "--all")) == 60


def test_an_export_imports_whole_and_only_once(berth):
    berth("wait", berth.submit("--gpus", 2, "--array", "0-2", "--name", "größe", "--", "true"))
    exported = berth("history", "export").stdout
    berth.write("all.jsonl", exported)
    elsewhere = {"BERTH_HOME": str(berth.folder / "elsewhere")}
    assert berth("history", "import", "all.jsonl", env=elsewhere).stdout.startswith("3 added")
    assert berth("history", "import", "all.jsonl", env=elsewhere).stdout.startswith("0 added, 0 updated, 3 already")
    assert berth("history", "export", env=elsewhere).stdout == exported
    berth("history", "sync")
    assert berth("history", "import", "-", input=berth("history", "--json").stdout).stdout.endswith("3 already there\n")


def test_what_is_not_known_stays_null(berth):
    berth("history", "import", "-", input=lines(SAMPLE))
    record = berth.record(502)
    assert {key: record[key] for key in SAMPLE if key != "gpus"} == {k: v for k, v in SAMPLE.items() if k != "gpus"}
    assert SAMPLE["gpus"][0].items() <= record["gpus"][0].items()
    assert (record["submit"], record["gpus"][0]["index"]) == (None, None)


def test_each_node_of_a_job_keeps_its_own_record(berth):
    second = {**SAMPLE, "exit_code": 1.0, "gpus": [{"uuid": "GPU-2", "host": "n2"}]}
    berth("history", "import", "-", input=lines(SAMPLE, second))
    exported = map(json.loads, berth("history", "export").stdout.splitlines())
    assert [(record["host"], record["exit_code"]) for record in exported] == [("n1", 1), ("n2", 1)]
    assert [gpu["host"] for gpu in berth.record(502)["gpus"]] == ["n1", "n2"]


def test_indented_json_gets_one_complaint(berth):
    result = berth("history", "import", "-", input=json.dumps([SAMPLE], indent=2), code=2)
    assert result.stderr.count("berth:") == 1
    assert "jq -c" in result.stderr


def test_a_file_of_no_known_kind_gets_one_complaint(berth):
    said = berth("history", "import", STORIES / "2-gres/slurm.conf", code=2).stderr
    assert (said.count("berth:"), "is not a file that berth imports" in said) == (1, True)


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n"])
def test_import_takes_files_as_editors_save_them(berth, ending):
    text = "\ufeff" + lines(SAMPLE, {**SAMPLE, "job": "503"}).strip().replace("\n", ending)
    (berth.folder / "saved").write_bytes(text.encode())
    assert berth("history", "import", "saved").stdout.startswith("2 added")


def test_a_bad_line_is_named_and_the_rest_are_kept(berth):
    berth.write("mixed", lines(SAMPLE) + '{"job": "1", \n' + lines({**SAMPLE, "job": "503"}))
    result = berth("history", "import", "mixed", "absent", code=2)
    assert "mixed:2: this is not JSON" in result.stderr
    assert "absent: No such file" in result.stderr
    assert jobs(berth) == ["502", "503"]


def test_prune_deletes_only_what_is_asked_and_ids_go_on(berth):
    berth("history", "import", "-", input=lines(SAMPLE))
    running = berth.submit("-G1", "--", "sh", "-c", "echo kept; sleep 600")
    berth("wait", berth.submit("--", "echo", "old"))
    berth("history", "prune", code=2)
    assert "would delete 1 record" in berth("history", "prune", "--before", "1h", "--dry-run").stdout
    assert "deleted 1 record" in berth("history", "prune", "--before", "1h").stdout
    assert berth("logs", 2).stdout == "old\n"
    assert "1 record and 1 log" in berth("history", "prune", "--before", "2999-01-01", "--logs").stdout
    assert jobs(berth) == [running]
    assert [path.name for path in (berth.home / "logs").iterdir()] == ["1.out"]
    berth("stop")
    assert berth.submit("--", "true") == "3"


def test_a_locked_history_stops_no_job_and_loses_no_record(berth):
    berth("history", "import", "-", input=lines(SAMPLE))
    berth("history", "import", "-", input="", env={"BERTH_HOME": str(berth.folder / "plain")})
    if not (berth.home / "history.db").exists():
        (berth.folder / "plain/history.db").replace(berth.home / "history.db")
    with closing(sqlite3.connect(berth.home / "history.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        berth("run", "--", "true")
        assert "newest jobs may be missing" in berth("history", code=1).stderr
        berth("history", "export", "--faults", code=1)
    assert jobs(berth) == ["502", "1"]


def test_a_record_gives_way_only_to_one_that_knows_more(berth):
    open_ = {**SAMPLE, "state": "RUNNING", "name": None, "exit_code": None, "end": None}
    task = {**SAMPLE, "job": "500_2", "raw_job": "502", "name": "größe\0'); --"}
    for record, said in (open_, "1 added"), (task, "1 updated"), (open_, "1 already"), (task, "1 already"):
        assert said in berth("history", "import", "-", input=lines(record)).stdout
    assert jobs(berth, "500") == jobs(berth, "500_2") == jobs(berth, "502") == ["500_2"]
    assert len(berth.record(502)["gpus"]) == 1


def test_a_tasks_faults_are_found_by_each_of_its_ids(berth):
    fault = {"fault": "xid", "code": 79, "time": "2026-03-02T09:20:00Z", "host": "n1", "pci": "0000:b1:00.0"}
    berth("history", "import", "-", input=lines({**SAMPLE, "job": "500_2", "raw_job": "502"}, fault))
    assert [len(berth.json("history", "--faults", job)) for job in ("500", "500_2", "502", "503")] == [1, 1, 1, 0]


def test_old_slurmd_logs_give_minors_and_uuids_only_with_a_reason(berth):
    (berth.folder / "old.gz").write_bytes(gzip.compress((STORIES / "4-history/slurmd-19.05.log").read_bytes()))
    logs = ["old.gz", STORIES / "4-history/slurmd-22.05.log"]
    assert "--assume-layout" in berth("history", "import", *logs, env={"TZ": "CET-1"}).stderr
    found = {record["job"]: [(gpu["minor"], gpu["uuid"]) for gpu in record["gpus"]] for record in berth.json("history")}
    assert found == {"502": [(1, None)], "503": [(0, None)], "2": [(2, None), (3, None)]}
    record = berth.record(502)
    assert (record["state"], record["start"], record["end"]) == (
        "UNKNOWN",
        "2020-03-02T08:15:04Z",
        "2020-03-02T08:44:12Z",
    )

    assert "3 updated" in berth("history", "import", "--assume-layout", *logs, env={"TZ": "CET-1"}).stdout
    assert uuids(berth.record(502)) == [gpu["uuid"] for gpu in berth.json("gpus") if gpu["minor"] == 1]
    assert "assumed" in berth.record(502)["note"]
    assert "no card of n9" in berth("history", "import", "--host", "n9", "--assume-layout", *logs, code=2).stderr
    berth.write("cards.json", json.dumps(berth.json("gpus")[:2]))
    assert "does not have now" in berth("history", "import", "--cluster", "b", "--cards", "cards.json", *logs).stderr
    assert "--host names" in berth("history", "import", "--host", "n9", "--cards", "cards.json", *logs, code=2).stderr
    (berth.folder / "cut.gz").write_bytes((berth.folder / "old.gz").read_bytes()[:-9])
    assert "cut short" in berth("history", "import", "cut.gz", code=2).stderr


def test_an_import_on_a_cluster_without_a_shared_history_says_where_it_went(berth):
    line = '{{"engine": "slurm", "job": "{}"}}\n'
    personal = {"BERTH_HOME": None, "BERTH_ENGINE": "slurm"}
    said = berth("history", "import", "-", input=line.format(1), env=personal).stderr
    assert f"your own history, in {berth.folder}/.local/state" in said
    assert berth("history", "import", "-", input=line.format(2), env={"BERTH_ENGINE": "slurm"}).stderr == ""
    assert berth("history", "import", "-", input=line.format(3), env={"BERTH_HOME": None}).stderr == ""


def test_a_log_that_names_its_cards_is_believed_until_slurmd_restarts(berth):
    allow = (
        "[2021-01-0{0}T10:00:00.000] [{0}.batch] debug: Allowing access to device c 195:1 rwm(/dev/nvidia1) for job\n"
    )
    start = "[2021-01-01T09:00:00.000] slurmd version 20.11.8 started\n"
    detected = "[2021-01-01T09:00:00.000] debug2:     {}\n"
    text = detected.format("UUID: GPU-77") + detected.format("Device File (minor number): /dev/nvidia1")
    berth("history", "import", "-", input=text + start + allow.format(2) + start + allow.format(3))
    assert [uuids(record) for record in berth.json("history")] == [["GPU-77"], [None]]
