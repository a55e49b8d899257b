"""SLUIDs, against the answers that Slurm 26.05 gave. tests/lab/host/test_slurm_today.py asks a real one."""

import json

import pytest

EARLIER, LATEST, FORGOTTEN, WAITING = "sEN9MB02XCX100", "sEN9MB02XM9N00", "sEN9MB02XCV800", "sEN9MB02XDG000"
START = 1798520616
FIELDS = ["sluid", "jobidraw", "id", "restarts", "state", "start", "end"]
RUNS = [
    [FORGOTTEN, "1", "1", 0, "FAILED", START, START + 1],
    [EARLIER, "2", "2", 0, "REQUEUED", START, START + 5],
    [LATEST, "2", "2", 1, "RUNNING", START + 29, "Unknown"],
    [WAITING, "8", "8_[1-3]", 0, "PENDING", "Unknown", "Unknown"],
]
# It stands in for Slurm's commands. The controller has only the last two runs.
COMMAND = """#!/usr/bin/python3
import json, pathlib, sys
name, runs = pathlib.Path(sys.argv[0]).name, json.loads(pathlib.Path("runs").read_text())
given = dict(word.lower().partition("=")[::2] for word in sys.argv[1:])
if name == "slurmd":
    print("slurm", pathlib.Path("release").read_text())
elif name == "scancel":
    pathlib.Path("cancelled").write_text(sys.argv[1] + "\\n")
else:
    found = [run for run in runs[2 * (name == "squeue"):] if given["--jobs"] in (run["sluid"].lower(), run["jobidraw"])]
    same = {"jobid": "id" if name == "sacct" else "jobidraw", "jobarrayid": "id", "originalsluid": "sluid",
            "restartcnt": "restarts", "starttime": "start", "endtime": "end"}
    for run in found if "--duplicates" in given else found[-1:]:
        fields = [field.partition(":")[::2] for field in given["--format"].split(",")]
        print("".join(str(run.get(same.get(key, key), "")) + (end or given["--delimiter"]) for key, end in fields))
"""


@pytest.fixture
def slurm(berth):
    for name in ("slurmd", "squeue", "sacct", "scancel"):
        berth.write(name, COMMAND).chmod(0o755)
    berth.write("runs", json.dumps([dict(zip(FIELDS, run, strict=True)) for run in RUNS]))
    berth.write("release", "26.05.5")
    return lambda *words, **options: berth(*words, env={"BERTH_ENGINE": "slurm", "PATH": str(berth.folder)}, **options)


def test_a_sluid_acts_on_its_own_run_and_on_no_other(berth, slurm):
    assert "earlier run of job 2" in slurm("cancel", EARLIER, code=1).stderr
    assert "waiting tasks 8_[1-3]" in slurm("cancel", WAITING, code=2).stderr
    assert "knows no job" in slurm("cancel", "s0000000000001", code=1).stderr
    assert not (berth.folder / "cancelled").exists()
    slurm("cancel", LATEST.lower())
    assert berth.read("cancelled") == "2"
    assert "job 1 FAILED" in slurm("wait", FORGOTTEN, code=1).stderr
    assert "job 1 did not complete" in slurm("submit", "--after", FORGOTTEN, "--", "true", code=1).stderr


def test_history_shows_the_one_attempt(slurm):
    starts = [(0, "2025-01-01T00:00:00Z"), (0, "2026-12-29T05:03:36Z"), (1, "2026-12-29T05:04:05Z")]
    records = [{"engine": "slurm", "job": "2", "attempt": attempt, "start": start} for attempt, start in starts]
    slurm("history", "import", "-", input="\n".join(map(json.dumps, records)))
    for sluid, wanted in (EARLIER, starts[1]), (LATEST, starts[2]):
        (record,) = json.loads(slurm("history", "--json", sluid).stdout)
        assert (record["attempt"], record["start"]) == wanted
        assert json.loads(slurm("history", "export", sluid).stdout) == record


def test_other_releases_and_engines_say_that_they_cannot(berth, slurm):
    berth.write("release", "25.11.2")
    for words in ["why"], ["logs"], ["wait"], ["cancel"], ["hold"], ["release"], ["history"], ["why", "--after"]:
        assert "Slurm 25.11 cannot find a job by one" in slurm(*words, LATEST, code=2).stderr
        assert "only Slurm has" in berth(*words, LATEST, code=2).stderr
