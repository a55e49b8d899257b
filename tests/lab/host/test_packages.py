"""What is installed works away from the source: the .deb, the tarball, and a build from a clone."""

import subprocess

import pytest

from harness import ROOT

# The checkout is hidden, so nothing can be found in it.
MAIN_JOB = f"""mount -t tmpfs hidden {ROOT}; cd /run; export BERTH_HOME=/run/queue
berth run --gpus 2 -- printenv BERTH_GPU_UUIDS; berth history 1; berth report | grep -c '<canvas'; berth stop"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def assert_runs_the_main_job(prefix, before=""):
    script = f"{before}\nPATH={prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin\n{MAIN_JOB}"
    uuids, *history = run(ROOT / "tests/labs/gpu-lab", "sh", "-ec", script).splitlines()
    assert [any(uuid in line for line in history) for uuid in uuids.split(",")] == [True, True]
    assert ("isolation  cgroup2" in history, history[-1]) == (True, "1")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", ROOT / "build/release/CPackConfig.cmake", "-B", folder)
    run("tar", "-xf", *folder.glob("*.tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def test_the_deb_installs_runs_and_removes(packages):
    (deb,) = packages.glob("*.deb")
    # dpkg works on layers over this machine's own folders, which only the lab sees.
    install = f"""for folder in /usr /var/lib/dpkg /var/log; do
        layer=/run/layers$folder; mkdir -p $layer/upper $layer/work
        mount -t overlay layer -o lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work $folder
    done
    cd /; dpkg -i {deb} >&2; dpkg -r berth >&2; test ! -e /usr/bin/berth; dpkg -i {deb} >&2
    systemd-analyze verify --man=no /usr/lib/systemd/system/berth*
    test -e /usr/share/zsh/vendor-completions/_berth"""
    assert_runs_the_main_job("/usr", install)
    assert "libc6" in run("dpkg-deb", "--field", deb, "Depends")
    assert "man1/berth-history-import.1.gz" in run("dpkg-deb", "--contents", deb)


def test_the_tarball_runs_where_it_is_unpacked(packages):
    assert_runs_the_main_job(packages)


def test_every_verb_has_a_manual_page_that_groff_accepts(packages):
    verbs = [line[2:17].strip() for line in run(packages / "bin/berth", "--help").splitlines() if line.startswith("  ")]
    for name in ["berth", *("berth-" + verb.replace(" ", "-") for verb in verbs)]:
        page = subprocess.run(
            ["groff", "-man", "-ww", "-Tascii", "-P-cbou", packages / f"share/man/man1/{name}.1"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert (page.stderr, "--help" in page.stdout or name == "berth") == ("", True)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_offers_verbs_options_and_cards(packages, tmp_path, shell):
    scripts = {
        "bash": f""". {packages}/share/bash-completion/completions/berth
            COMP_WORDS=(berth "$@"); COMP_CWORD=$#; _berth; echo "${{COMPREPLY[@]}}" """,
        "zsh": f"""fpath=({packages}/share/zsh/site-functions); autoload _berth; compadd() {{ shift; echo "$@"; }}
            words=(berth "$@"); CURRENT=$#words; _berth""",
    }
    env = {"PATH": f"{packages}/bin:/usr/bin:/bin", "BERTH_HOME": str(tmp_path), "BERTH_SIMULATE": "2"}

    def offers(*words):
        return run(shell, "-c", scripts[shell], shell, *words, env=env).split()

    assert {"submit", "suspects"} <= set(offers("su"))
    assert "--gpu-type" in offers("run", "--gpus", "1", "--gpu")
    assert "--before" in offers("history", "prune", "--")
    assert offers("queue", "--engine", "") == ["local", "slurm", "sge"]
    assert [card[:4] for card in offers("drain", "")] == ["GPU-", "GPU-"]


def test_cmake_installs_under_any_prefix(tmp_path):
    run("cmake", "--install", ROOT / "build/release", "--prefix", tmp_path)
    assert_runs_the_main_job(tmp_path)


@pytest.mark.long
def test_a_clone_builds_and_installs(tmp_path):
    source, prefix = tmp_path / "berth", tmp_path / "prefix"
    run("git", "clone", "--quiet", "-c", "advice.detachedHead=false", ROOT.as_uri(), source)
    run("cmake", "--preset", "release", cwd=source)
    run("cmake", "--build", "--preset", "release", cwd=source)
    run("cmake", "--install", "build/release", "--prefix", prefix, cwd=source)
    run("rm", "-r", source)
    assert_runs_the_main_job(prefix)
