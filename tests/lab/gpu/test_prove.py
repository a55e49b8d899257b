"""`doctor --prove`, and `doctor` in a job, with a CUDA test library that opens the lab's device nodes."""

import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cases import faults
from harness import FakeCuda, after, finish, until, uuids


@pytest.fixture
def cuda(machine):
    library = FakeCuda(machine.top / "cuda")
    for user in machine.root, machine.alice:
        user.env.update(library.env, TMPDIR=str(user.folder))
    return library


def prove(user, code, **options):
    findings = user.json("doctor", "--prove", code=code, **options)
    assert all(each["help"] for each in findings)
    return findings


def said(findings, rule):
    return [each["message"] for each in findings if each["rule"] == rule]


def card_with_minor(machine, minor):
    return next(card["uuid"] for card in machine.root.json("gpus") if card["minor"] == minor)


def test_every_card_is_proved_and_nothing_is_left(service, cuda):
    cgroups = service.cgroups()
    result = service.alice("doctor", "--prove")
    assert result.stderr == "berth: 6 of 6 jobs proved: no faults\n"

    records = service.alice.json("history")
    assert sorted(len(record["gpus"]) for record in records) == [0, 1, 1, 1, 1, 2]
    assert {record["state"] for record in records} == {"COMPLETED"}
    assert sorted(cuda.kernels()) == sorted((record["job"], uuid) for record in records for uuid in uuids(record))
    cards = {card["uuid"] for card in service.alice.json("gpus")}
    assert {uuids(record)[0] for record in records if len(record["gpus"]) == 1} == cards

    rows = [line.split() for line in result.stdout.splitlines()]
    for record in records:
        visible = "'{}'".format(",".join(str(ordinal) for ordinal in range(len(record["gpus"]))))
        for card in [uuid[:12] for uuid in uuids(record)] or ["none"]:
            kernel = "-" if card == "none" else "right"
            confined = ["0", f"({service.isolation})"]
            assert [record["job"], "box", visible, card, card, card, kernel, *confined, "proved"] in rows
    assert all(uuid in result.stdout for uuid in cards)
    assert ("CUDA 12.4" in result.stdout, "\033" in result.stdout) == (True, False)

    assert (service.alice.queue(), list(service.alice.folder.iterdir())) == ({}, [])
    assert [path for path in service.cgroups() if path not in cgroups and "job-" in path] == []
    assert list((service.home / "logs").iterdir()) == []


def test_a_personal_queue_is_proved_without_a_claim_of_confinement(machine, cuda):
    del machine.alice.env["BERTH_HOME"]
    proved = said(prove(machine.alice, 0), "proved")
    assert [message.endswith("no confinement is claimed") for message in proved] == [True] * 6


def test_without_cuda_it_says_what_it_could_not_prove_and_does_not_pass(service):
    findings = prove(service.alice, 1)
    assert faults(findings) == [("warning", "not-proved")]
    assert "libcuda.so.1" in findings[0]["message"]


def test_simulated_cards_prove_nothing(machine, cuda):
    findings = prove(machine.root, 1, env={"BERTH_SIMULATE": "2"})
    assert (said(findings, "not-proved"), cuda.kernels()) == (["no job was run, since the cards are simulated"], [])


@pytest.mark.parametrize(
    ("fault", "rule", "words"),
    [
        ("replace 1", "cuda-against-grant", "CUDA gave it GPU-0badcafe"),
        ("replace 1", "history-against-job", "CUDA gave it GPU-0badcafe"),
        ("hide 1", "cuda-against-grant", "CUDA gave it no card"),
        ("miscompute 1", "kernel-failed", "it got 1 of 65536 numbers wrong"),
        ("refuse 1", "kernel-failed", "CUDA_ERROR_DEVICE_UNAVAILABLE (46)"),
    ],
)
def test_a_fault_of_one_card_is_laid_at_that_card(service, cuda, fault, rule, words):
    cuda.plant(fault)
    findings = prove(service.alice, 1)
    bad = card_with_minor(service, 1)
    assert {(bad in message, words in message) for message in said(findings, rule)} == {(True, True)}
    assert len([message for message in said(findings, "proved") if bad not in message]) >= 4


@pytest.mark.parametrize(
    ("fault", "words"),
    [("init 803", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"), ("init hang", "did not finish"), ("init crash", "crashed")],
)
def test_a_broken_cuda_fails_the_proof_and_doctor(machine, cuda, fault, words):
    machine.root.configure('probe_timeout = "1s"')
    machine.root("status")
    cuda.plant(fault)
    findings = prove(machine.alice, 1)
    assert set(faults(findings)) == {("error", "cuda-fails")}
    assert words in said(findings, "cuda-fails")[0]
    assert words in said(json.loads(machine.alice.sh("berth doctor --json", "--gpus", 1, code=1)), "cuda-fails")[0]


@pytest.mark.parametrize("fault", ["ignore order", "ignore list"])
def test_unconfined_a_cuda_that_numbers_otherwise_is_caught_and_other_cards_are_left_alone(machine, cuda, fault):
    machine.root.configure('isolation = "none"')
    cuda.plant(fault)
    assert len(said(prove(machine.root, 1), "cuda-against-grant")) >= 4
    assert all(uuid in uuids(machine.root.record(job)) for job, uuid in cuda.kernels())


def test_a_wrong_record_is_caught(service, cuda):
    service.root.sh("true")
    service.root("history")
    bad = card_with_minor(service, 2)
    with closing(sqlite3.connect(service.home / "history.db")) as history:
        history.executescript(f"""CREATE TRIGGER forge AFTER INSERT ON uses BEGIN
            UPDATE cards SET uuid = 'GPU-forged-' || id WHERE uuid = '{bad}'; END""")
    findings = prove(service.alice, 1)
    assert set(faults(findings)) == {("error", "history-against-job")}
    assert all("GPU-forged" in message and bad in message for message in said(findings, "history-against-job"))


def test_a_job_that_is_said_to_be_confined_and_is_not_is_caught(service, cuda):
    cuda.plant("init wait")
    proof = service.alice.start("doctor", "--prove", "--json")
    top = Path("/sys/fs/cgroup" if service.isolation == "cgroup2" else "/sys/fs/cgroup/devices")

    def members():
        found = [pid for path in top.glob("berth-*/job-1/cgroup.procs") for pid in path.read_text().split()]
        return found if len(found) == 2 else []

    for pid in until(members, "the job and its probe"):
        (top / "cgroup.procs").write_text(pid)
    (cuda.folder / "go").touch()
    (message,) = said(json.loads(finish(proof, 1).stdout), "other-cards-open")
    assert message.startswith(f"job 1 is said to be confined by {service.isolation}")
    assert (message.count("/dev/nvidia"), uuids(service.alice.record(1))[0] in message) == (3, False)


def test_it_waits_its_turn_and_leaves_other_jobs_alone(service, cuda):
    other = service.bob.submit("--gpus", 3, "--", *after("go"))
    until(lambda: service.bob.queue() == {other: "RUNNING"})
    proof = service.alice.start("doctor", "--prove", "--json")
    assert "waiting for the turn of job 4" in proof.stderr.readline()
    assert {uuid for _, uuid in cuda.kernels()}.isdisjoint(uuids(service.bob.record(other)))
    service.bob.write("go")
    findings = json.loads(finish(proof).stdout)
    assert len(said(findings, "proved")) == 3
    assert all("was left out, since it is allocated" in message for message in said(findings, "not-proved"))
    assert service.bob.ended(other)["state"] == "COMPLETED"


def test_an_interrupt_cancels_only_its_own_jobs_and_shows_what_it_has(service, cuda):
    other = service.alice.submit("--gpus", 4, "--", *after("go"))
    proof = service.alice.start("doctor", "--prove", "--json")
    assert "waiting for the turn" in proof.stderr.readline()
    proof.send_signal(signal.SIGINT)
    findings = json.loads(finish(proof, 1).stdout)
    assert "job 2 showed nothing: the proof was interrupted" in said(findings, "not-proved")
    assert (service.alice.queue(), list(service.alice.folder.iterdir())) == ({other: "RUNNING"}, [])
    service.alice.write("go")
    service.alice("wait")


def test_under_a_limit_it_names_what_it_could_not_reach(machine, cuda):
    machine.root.configure("[limits]\nmax_gpus = 1\n")
    machine.root("status")
    findings = prove(machine.alice, 1)
    assert set(faults(findings)) == {("warning", "not-proved")}
    missed = said(findings, "not-proved")
    assert missed[0].startswith("the job for 2 cards showed nothing: it was refused")
    assert len(missed[1:]) == 4 - len({uuid for _, uuid in cuda.kernels()})


def test_in_a_job_doctor_goes_by_what_cuda_shows(service, cuda):
    result = service.alice("run", "--gpus", 4, "--", "berth", "doctor")
    shown = ", ".join(f"{uuid[:12]} as {ordinal}" for ordinal, uuid in enumerate(uuids(service.alice.record(1))))
    assert f"CUDA 12.4 shows {shown}\n" in result.stderr
    cuda.plant("hide 3")
    text = service.alice.sh("berth doctor", "--gpus", 4, code=1)
    assert ("4 granted, 3 visible, card 0 hidden" in text, "CUDA left a card out" in text) == (True, True)
    assert cuda.kernels() == []


def test_unconfined_doctor_finds_that_cuda_counts_in_another_order(machine, cuda):
    machine.root.configure('isolation = "none"')
    machine.root.sh("berth doctor", "--gpus", 1)
    text = machine.root.sh("unset CUDA_DEVICE_ORDER; berth doctor", "--gpus", 1, code=1)
    assert "error[other-cards-visible]" in text
    assert card_with_minor(machine, 0)[:12] in text
