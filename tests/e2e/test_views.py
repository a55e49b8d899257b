"""`top` in tmux, `metrics` under promtool, and CSV."""

import csv
import io
import shutil
import subprocess
import unicodedata

import pytest

from harness import after, until
from histories import card, load, record

NASTY = '=1+2,"x"\\ \x1b[2J\n</script><b>\u6f22\u5b57'


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}")


@pytest.fixture
def tmux(berth):
    def run(*words):
        command = [need("tmux"), "-u", "-f", "/dev/null", "-S", berth.folder / "tmux", *map(str, words)]
        return subprocess.check_output(command, env={**berth.env, "LANG": "C.UTF-8"}, text=True)

    yield run
    run("kill-server")


def width(line):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in line)


def test_top_follows_the_queue_fits_any_size_and_puts_the_terminal_back(berth, tmux):
    def shows(text):
        return until(
            lambda: (screen := tmux("capture-pane", "-p", "-J")) and text in screen and screen, text
        ).splitlines()

    berth.submit("--gpus", 3, "--name", NASTY[-18:], "--", *after("go"))
    for i in range(30):
        berth.submit("--gpus", 2, "--name", f"waiter{i}", "--", "true")
    tmux("new-session", "-d", "-x", 130, "-y", 24, "bash --norc")
    tmux("send-keys", f"{berth.binary} top", "Enter")
    assert "(job 1)" in "".join(shows("1 running, 30 waiting"))
    shows("</script><b>\u6f22\u5b57")
    tmux("send-keys", "End")
    shows("waiter29")
    berth("drain", 3, "--reason", "bent pin")
    shows("bent pin")
    for columns, rows, last in (60, 14, "of 31"), (30, 6, "PENDING"), (9, 1, "0 of 4"), (200, 50, "waiter0 "):
        tmux("resize-window", "-x", columns, "-y", rows)
        screen = shows(last)
        assert len(screen) == rows
        assert max(map(width, screen)) <= columns
    tmux("send-keys", "C-z")
    assert "PENDING" not in "".join(shows("Stopped"))
    tmux("send-keys", "fg; echo code $?", "Enter")
    shows("waiter0 ")
    tmux("send-keys", "q")
    assert "PENDING" not in "".join(shows("code 0"))
    assert len(berth("top").stdout.splitlines()) == 1 + 5 + 1 + 32


def test_top_names_its_keys_and_shows_the_marked_jobs_details(berth, tmux):
    def shows(text):
        return until(lambda: (screen := tmux("capture-pane", "-p", "-J")) and text in screen and screen, text)

    berth.configure("[limits]\nmax_gpus = 3")
    berth.submit("--gpus", 3, "--time", "3h", "--", *after("go"))
    berth.submit("--gpus", 1, "--name", "second", "--", "echo", "its command")
    tmux("new-session", "-d", "-x", 160, "-y", 24, f"{berth.binary} top")
    screen = shows("AssocGrpGRES, starts in 2h 59m (its owner is at the limit on GPUs)")
    assert "Enter details" in screen.splitlines()[-1]
    assert [line.split()[1] for line in screen.splitlines() if line.startswith(">")] == ["1"]
    tmux("send-keys", "Down")
    shows("> 2 ")
    tmux("send-keys", "Enter")
    assert "is at the max_gpus" in shows("echo 'its command'")
    tmux("send-keys", "Escape")
    shows("> 2 ")


def test_metrics_satisfy_promtool_and_map_cards_to_jobs(berth, nvml):
    nvml.say(
        "card ok GPU-aaaaaaaa 0 0000:01:00.0 40960 A100",
        "card terse GPU-bbbbbbbb 1 0000:02:00.0 40960 A100",
        "card lost GPU-cccccccc 2 0000:03:00.0 40960 A100",
        "load GPU-aaaaaaaa 40",
        "power GPU-aaaaaaaa 250",
    )
    job = berth.submit("--gpus", 2, "--name", NASTY, "--", *after("go"))
    berth("metrics", "--out", "berth.prom")
    text = (berth.folder / "berth.prom").read_text()
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)

    def samples(name):
        return [line for line in text.splitlines() if line.startswith(f"berth_{name}{{")]

    assert [f'job_id="{job}"' in line for line in samples("gpu_job")] == [True, True]
    assert samples("gpu_utilisation_ratio") == [
        'berth_gpu_utilisation_ratio{uuid="GPU-aaaaaaaa",pci="0000:01:00.0"} 0.4'
    ]
    assert samples("gpu_power_watts")[0].endswith(" 250")
    assert 'state="lost"' in text
    assert "\x1b" not in text


def test_metrics_count_no_faults_while_history_cannot_be_read(berth):
    assert "berth_gpu_faults_total{" in berth("metrics").stdout
    berth.configure(f'database = "host={berth.folder}"')
    result = berth("metrics")
    assert "the faults are missing" in result.stderr
    assert ("berth_gpu_info{" in result.stdout, "berth_gpu_faults_total" in result.stdout) == (True, False)


def test_csv_has_every_match_and_no_formula(berth):
    load(berth, [record(i, [card(0, 0), card(0, 1)], name=NASTY, user="@bob") for i in range(1, 61)])
    rows = list(csv.DictReader(io.StringIO(berth("history", "--csv").stdout)))
    assert len(rows) == 60
    assert rows[0]["name"].startswith('\'=1+2,"x"')
    assert rows[0]["name"].endswith("</script><b>\u6f22\u5b57")
    assert (rows[0]["user"], rows[0]["gpu_utilisation"]) == ("'@bob", "")
    assert rows[0]["gpu_uuids"].split() == [card(0, 0)["uuid"], card(0, 1)["uuid"]]
    assert "neither" in berth("history", "--csv", "--json", code=2).stderr
