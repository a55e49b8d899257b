"""Running `setup` again, finding what a roll-out has missed, and checks at submission."""

import json
import os

import pytest
import tomllib

DATABASE = 'host=db dbname="our berth" user=berth_reader'


def set_up(berth, target, *options, **more):
    hosts = ["--host", "n1:4"] if target == "sge" else []
    return berth("setup", target, "--out", "out", *hosts, *options, **more)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("target", ["slurm", "sge"])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_setup_can_be_run_again_and_keeps_the_sites_settings(berth, target, force):
    settings = berth.folder / "out/berth.toml"
    set_up(berth, target, "--database", DATABASE)
    edit(settings, "#admin_comment = false", "admin_comment = true # ours")
    assert set_up(berth, target, *force).stdout.endswith("Changed: nothing\n")
    assert set_up(berth, target, *force, "--database-writer", "host=w").stdout.endswith("Changed: berth.toml\n")
    wanted = {"engine": target, "database": DATABASE, "database_writer": "host=w", "admin_comment": True}
    assert tomllib.loads(settings.read_text()) == wanted


def test_a_second_setup_replaces_only_what_the_site_has_not_edited(berth):
    out = berth.folder / "out"
    set_up(berth, "slurm")
    edit(out / "hooks.conf", "#HealthCheckInterval=60", "HealthCheckInterval=20\nPrologEpilogTimeout=90")
    edit(out / "epilog", "exit 0", "ours; exit 0")
    again = set_up(berth, "slurm", env={"BERTH_HOME": f"{berth.folder}/moved"})
    assert "out/epilog was edited" in again.stderr
    assert ("moved" in (out / "prolog").read_text(), "ours" in (out / "epilog").read_text()) == (True, True)
    set_up(berth, "slurm", "--force")
    assert "ours" not in (out / "epilog").read_text()
    lines = (out / "hooks.conf").read_text().splitlines()
    assert (lines.count("HealthCheckInterval=20"), lines.count("PrologEpilogTimeout=90")) == (1, 1)


def test_the_database_that_this_host_uses_is_not_lost(berth):
    berth.configure(f"database = '{DATABASE}'")
    set_up(berth, "slurm")
    assert tomllib.loads((berth.folder / "out/berth.toml").read_text())["database"] == DATABASE


def test_the_unit_finds_slurm_where_setup_did(berth):
    (berth.folder / "slurm").mkdir()
    berth.write("slurm/squeue", "#!/bin/sh\n").chmod(0o755)
    set_up(berth, "slurm", env={"PATH": f"{berth.folder}/slurm:/usr/bin:/bin"})
    assert f' "PATH={berth.folder}/slurm:/usr/local/sbin:' in (berth.folder / "out/berth-sync.service").read_text()


def test_doctor_names_a_stopped_timer_and_a_backlog(berth, nvml):
    nvml.say()
    (berth.folder / "bin").mkdir()
    berth.write("bin/systemctl", "#!/bin/sh\necho inactive; exit 3\n").chmod(0o755)
    conf = berth.write("slurm.conf", f"NodeName={os.uname().nodename.partition('.')[0]}\n")
    env = {"PATH": f"{berth.folder}/bin:/usr/bin:/bin", "SLURM_CONF": str(conf), "BERTH_ENGINE": "slurm"}
    set_up(berth, "slurm", env=env)
    conf.write_text(f"{conf.read_text()}Include {berth.folder}/out/hooks.conf\n")
    waiting = berth.home / "spool/done/7@n1@1.0.json"
    waiting.parent.mkdir(parents=True)
    waiting.touch()

    def rules():
        return {each["rule"] for each in berth.json("doctor", env=env, code=None)} & {"sync-stopped", "spool-backlog"}

    assert rules() == {"sync-stopped"}
    os.utime(waiting, (0, 0))
    assert rules() == {"sync-stopped", "spool-backlog"}


def test_submit_shows_a_scripts_faults_and_queues_it(berth):
    berth.write("job.sh", "#!/bin/sh\n#SBATCH --gpus=1\nexport CUDA_VISIBLE_DEVICES=0\npython3 train.py\n")
    result = berth("submit", "--hold", "job.sh")
    assert (result.stdout, "berth: job.sh:3: warning: " in result.stderr) == ("1\n", True)
    assert berth("submit", "--hold", "--quiet", "job.sh").stderr == ""


def test_a_fault_that_the_command_line_puts_right_is_not_shown(berth):
    berth.write("job.sh", "#!/bin/sh\n#SBATCH --gpus=1\ntorchrun --nproc_per_node=4 train.py\n")
    assert "job.sh:3: " in berth("submit", "--hold", "job.sh").stderr
    assert "job.sh" not in berth("submit", "--hold", "--gpus", 4, "job.sh").stderr


def test_a_lane_takes_a_gpu_type_and_a_time_limit(berth):
    berth("setup", "cryosparc", "--out", "lane", "--gpu-type", "a100", "--time", "2d")
    lines = (berth.folder / "lane/cluster_script.sh").read_text().splitlines()
    assert {"#SBATCH --gres=gpu:a100:{{ num_gpu }}", "#SBATCH --time=2-00:00:00"} <= set(lines)
    assert json.loads(berth("check", "lane", "--json").stdout) == []
    assert "--gpu-type" in berth("setup", "cryosparc", "--out", "x", "--gpu-type", "{{ a }}", code=2).stderr
