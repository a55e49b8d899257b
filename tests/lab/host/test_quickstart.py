"""scripts/quickstart, with cards and without, and where berth cannot be built."""

import os
import shutil
import subprocess

import pytest

from harness import ROOT, FakeCuda, program

# The lab has its own process numbers, so whatever is left belongs to the script.
SCRIPT = """scripts/quickstart "$@"; status=$?
left() { pgrep -a berth || ls -d /sys/fs/cgroup/berth-* 2>/dev/null; }
for _ in $(seq 200); do left >/dev/null || exit $status; sleep 0.1; done
echo "gave up waiting for these to go: $(left)" >&2; exit 99"""


def quickstart(cards, *arguments, code=0, **variables):
    command = [ROOT / "tests/labs/gpu-lab", "sh", "-c", SCRIPT, "sh", *arguments]
    env = {**os.environ, "LAB_GPUS": str(cards), **variables}
    result = subprocess.run(command, cwd=ROOT, env=env, text=True, capture_output=True, check=False)
    assert result.returncode == code, result
    return result


@pytest.mark.parametrize(("cards", "isolation"), [(0, "none"), (1, "cgroup2")])
def test_it_runs_jobs_proves_real_cards_and_leaves_nothing(tmp_path, cards, isolation):
    result = quickstart(cards, program(), **FakeCuda(tmp_path / "cuda").env)
    assert ("SIMULATED" in result.stdout) == (cards == 0)
    assert "all done" in result.stdout.splitlines()
    assert f"isolation  {isolation}" in result.stdout
    assert ("2 of 2 jobs proved" in result.stderr) == (cards == 1)


@pytest.mark.long
def test_with_no_argument_it_builds_berth():
    output = quickstart(0).stdout
    assert ("Building the release preset" in output, "all done" in output) == (True, True)


def test_with_a_packaged_program_it_builds_nothing_and_tells_what_was_not_proved():
    output = quickstart(2, program()).stdout
    assert ("Building" in output, "all done" in output) == (False, True)
    assert ("libcuda.so.1" in output, "NOT everything could be proved" in output) == (True, True)


def test_a_disagreement_fails_it(tmp_path):
    cuda = FakeCuda(tmp_path / "cuda")
    cuda.plant("replace 0")
    assert "the proof failed" in quickstart(1, program(), code=1, **cuda.env).stderr


def test_where_dnf_lacks_the_libraries_it_points_to_the_package(tmp_path):
    """Real dnf, with no repository and no apt-get in sight. What it writes stays in the lab."""
    for name in "dnf", "rpm", "dirname":
        (tmp_path / name).symlink_to(shutil.which(name))
    script = f"""for folder in /var/lib /var/log /var/cache; do mount -t tmpfs lab $folder; done
        HOME=/run PATH={tmp_path} scripts/quickstart"""
    lab = [ROOT / "tests/labs/gpu-lab", "sh", "-c", script]
    result = subprocess.run(lab, cwd=ROOT, text=True, capture_output=True, check=False)
    assert (result.returncode, "Installing gcc-c++" in result.stdout) == (1, True)
    assert ("repositories" in result.stderr, "scripts/package" in result.stderr) == (True, True)
