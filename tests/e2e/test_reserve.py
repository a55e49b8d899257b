"""Keeping cards from jobs: reservations, and draining every card."""

import pytest

from harness import kill, until


def reserve(berth, *options):
    return berth("reserve", *options).stdout.strip()


def test_only_jobs_that_end_in_time_start_before_maintenance(berth):
    window = reserve(berth, "--from", "+2h", "--for", "1h", "--reason", "new driver")
    kill(berth.daemon())
    long, endless = berth.submit("-G1", "--time", "3h", "--", "true"), berth.submit("-G1", "--", "true")
    berth("run", "-G4", "--time", "1h", "--", "true")
    berth("wait", berth.submit("-G4", "--preemptible", "--", "true"))
    assert berth.queue() == {long: "Reservation", endless: "Reservation"}
    answer = berth("why", long).stdout
    assert ("new driver" in answer, "its time limit runs into that" in answer) == (True, True)
    assert "a job without a time limit could run into that" in berth("why", endless).stdout
    assert "new driver" in berth("why", "-G1", "--time", "3h", code=None).stdout

    berth("update", long, "--time", "1h")
    berth("wait", long)
    berth("reserve", "--cancel", window)
    berth("wait", endless)
    assert berth.json("reserve", "--list") == []


def test_a_window_next_month_idles_nothing_today(berth):
    reserve(berth, "--from", "+30d", "--for", "1d")
    berth("run", "-G4", "--", "true")
    job = berth.submit("-G4", "--time", "31d", "--", "true")
    assert berth.queue() == {job: "Reservation"}
    berth("stop")
    berth.configure('reservation_lead = "40d"')
    endless = berth.submit("-G4", "--", "true")
    assert berth.queue()[endless] == "Reservation"


def test_a_preemptible_job_is_stopped_for_maintenance_and_runs_again_after_it(berth):
    job = berth.submit("-G4", "--preemptible", "--", "sh", "-c", "[ -e up ] && exit; echo >up; sleep 600")
    berth.read("up")
    window = reserve(berth, "--from", "now", "--for", "3s", "--card", 2)
    berth("wait", job)
    first, second = berth.json("history", job)
    assert (first["state"], f"reservation {window}" in first["reason"], second["state"]) == (
        "PREEMPTED",
        True,
        "COMPLETED",
    )


def test_reserved_cards_are_those_that_running_jobs_leave_and_the_rest_stay_in_use(berth):
    holder = berth.submit("-G2", "--", "sleep", 600)
    made = berth.json("reserve", "--from", "now", "--for", "1h", "--gpus", 2, "--reason", "fans")
    assert berth.json("reserve", "--list") == [made]
    assert [gpu["state"] for gpu in berth.json("gpus")] == ["allocated", "allocated", "reserved", "reserved"]
    assert "fans" in berth("gpus").stdout
    berth("cancel", holder)
    assert berth.sh("echo $CUDA_VISIBLE_DEVICES", "-G2") == "0,1\n"


def test_the_administrator_is_told_of_jobs_that_may_still_be_running(berth):
    job = berth.submit("-G1", "--", "sleep", 600)
    assert f"job {job} of " in berth("reserve", "--from", "+1h", "--for", "1h").stderr
    assert berth.queue() == {job: "RUNNING"}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--from now", "needs --from and --for"),
        ("--from soon --for 1h", "--from"),
        ("--from 2020-01-01T00:00 --for 1h", "that time is over"),
        ("--from now --for 1h --gpus 5", "too few such cards"),
        ("--from now --for 1h --gpus 0", "would keep nothing"),
        ("--from now --for 1h --user nobody-at-all", "no user 'nobody-at-all'"),
        ("--from +90m --for 1h --gpus 2", "already"),
        ("--cancel 7", "there is no reservation 7"),
    ],
)
def test_a_bad_reservation_is_refused(berth, options, complaint):
    reserve(berth, "--from", "+2h", "--for", "1h", "--gpus", 3)
    result = berth("reserve", *options.split(), code=None)
    assert (result.returncode != 0, complaint in result.stderr) == (True, True), result
    assert len(berth.json("reserve", "--list")) == 1


def test_jobs_are_queued_while_every_card_is_drained(berth):
    running = berth.submit("-G1", "--", "sleep", 600)
    berth("drain", "--all", "--reason", "moving the rack")
    job = berth.submit("-G3", "--", "true")
    assert berth.queue() == {running: "RUNNING", job: "ReqNodeNotAvail"}
    assert "moving the rack" in berth("why", job).stdout
    assert "can never run" in berth("submit", "-G5", "--", "true", code=1).stderr
    berth("resume", "--all")
    berth("wait", job)
    until(lambda: [gpu["state"] for gpu in berth.json("gpus")] == ["allocated", "free", "free", "free"])
