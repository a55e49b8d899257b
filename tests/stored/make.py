"""Stores what this build writes, for every later build to open. Run it once for each new version of any format:

sudo BERTH_UNDER_TEST=build/release/berth tests/labs/gpu-lab /usr/bin/python3 tests/stored/make.py NAME

What is stored is never made again. tests/lab/gpu/test_stored.py opens each folder.
"""

import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from harness import User, kill, parent_of, program, until  # noqa: E402
from histories import START, card, lines, record, stamp  # noqa: E402
from postgres import postgres_server  # noqa: E402

TOP = Path("/run/stored")
SCRIPT = '#!/bin/sh\n#SBATCH --gres=gpu:1 --time=10 -J "caf\u00e9 1"\necho "$1 $SECRET $SLURM_ARRAY_TASK_ID" >>ran\n'


def capture_calls(alice, out):
    """What commands send, without its frame."""
    home = TOP / "wire"
    home.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home / "berth.sock"))
        (home / "berth.sock").chmod(0o666)
        listener.listen()
        calls = "submit --array 1-9:2%2 --after 1 job.sh x", "queue", "cancel 999", "why --gpus 2", "gpus", "status"
        for words in map(str.split, calls):
            client = alice.start(*words, env={"BERTH_HOME": str(home)})
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                (out / words[0]).write_bytes(stream.read(struct.unpack("<2xI", stream.read(6))[0]))
                client.kill()
                client.communicate()


def fill_queue(root, alice):
    root.configure(f'kernel_log = "{root.write("kern.log")}"\n[limits]\nmax_gpus = 4\n[users.alice]\nshare = 2\n')
    root("status")
    alice("run", "--gpus", 2, "--", "sleep", 1.1)
    alice("wait", alice.submit("--gpus", 1, "--", "sh", "-c", "echo kept output; exit 3"), code=1)
    root.write(
        "kern.log", f"{stamp(time.time())} kernel: NVRM: Xid (PCI:0000:c1:00): 79, GPU has fallen off the bus.\n"
    )
    until(lambda: root.json("history", "--faults"))
    root("drain", 2, "--reason", "noisy fan")
    held = alice.submit("--hold", "--array", "1-3", "job.sh", "task", env={"SECRET": "s3"})
    alice("cancel", f"{held}_2")
    alice.submit("--after", f"afterany:{held}", "job.sh", "after", env={"SECRET": "s4"})
    sweep = ["--param", "v=a b,c", "--notify", "echo $BERTH_EVENT >>ran", "sh", "-c", "echo {v} >>ran"]
    alice("update", alice.submit("--hold", *sweep), "--time", 7)
    # One job ends while the daemon is down, and one goes down with the machine.
    for name in "ends", "lost":
        alice.submit(
            "--gpus",
            1,
            "--name",
            name,
            "--",
            "sh",
            "-c",
            f"echo $$ >{name}; until [ -e {name}.go ]; do sleep 0.1; done; exit 7",
        )
    pids = [int(alice.read(name)) for name in ("ends", "lost")]
    root("history")
    kill(root.daemon())
    alice.write("ends.go")
    until(lambda: any("\nend " in each.read_text() for each in root.home.glob("run/*.attempt")))
    for pid in parent_of(pids[1]), pids[1]:
        kill(pid)


def fill_spool(root):
    env = {"BERTH_HOME": str(TOP / "node"), "BERTH_ENGINE": "slurm"}
    root("setup", "slurm", "--out", "slurm", env=env)
    root.write("slurm/slurm.conf", "ClusterName=elm\nInclude nodes.conf\n")
    (TOP / "node").mkdir()
    (TOP / "node/berth.toml").write_text(f'kernel_log = "{root.folder}/kern.log"\n')
    for job, hooks in (11, ["prolog", "epilog"]), (12, ["prolog"]):
        slurms = {
            "SLURM_CONF": "slurm/slurm.conf",
            "SLURM_JOB_ID": str(job),
            "SLURM_JOB_GPUS": "1,2",
            "SLURM_JOB_USER": "bob",
            "SLURM_JOB_PARTITION": "gpu",
            "SLURM_JOB_ACCOUNT": "physics",
        }
        for hook in hooks:
            root("hook", f"slurm-{hook}", env={**env, **slurms, "SLURM_JOB_EXIT_CODE2": "2:0"})
    root("hook", "slurm-health-check", env={**env, "PATH": "/nowhere"})
    return TOP / "node/spool"


def keep_a_submission(root):
    """What is kept of a cluster's job. Nothing but the job's number comes from the engine."""
    (root.folder / "bin").mkdir()
    root.write("bin/sbatch", "#!/bin/sh\necho 12").chmod(0o755)
    env = {"PATH": str(root.folder / "bin"), "BERTH_ENGINE": "slurm", "SLURM_CONF": "slurm/slurm.conf"}
    root.submit("--gpus", 2, "-p", "gpu", "--param", "v=1,2", "--", "echo", "{v}", env=env)
    return root.folder / ".local/state/berth-submissions/slurm-elm"


def main(out):
    for name in "root", "alice":
        (TOP / name).mkdir(parents=True)
        shutil.chown(TOP / name, name, name)
    binary = Path(shutil.copy(program(), TOP / "berth"))
    shutil.copy(program().with_name("berth-pg"), TOP)
    root, alice = (User(TOP / name, TOP / "home", TOP, name=name, binary=binary) for name in ("root", "alice"))
    alice.write("job.sh", SCRIPT)
    (out / "wire").mkdir(parents=True)
    capture_calls(alice, out / "wire")
    fill_queue(root, alice)
    shutil.copytree(
        root.home, out / "home", ignore=shutil.ignore_patterns("*.sock", "*-shm", "*.lock", "*.spare", "daemon.log")
    )
    # The rest of the log is zeros.
    log = out / "home/queue.db-wal"
    log.write_bytes(log.read_bytes().rstrip(b"\0") + bytes(8192))
    shutil.copytree(fill_spool(root), out / "spool")
    shutil.copytree(keep_a_submission(root), out / "submissions")

    fields = {"gpu_utilisation": 80, "gpu_peak_memory_mib": 900, "gpu_energy_joules": 5000, "raw_job": "9"}
    fields["partition"] = "gpu"
    fields["account"] = "physics"
    fault = {"fault": "xid", "code": 48, "time": stamp(START + 800), **card(0, 0)}
    root(
        "history",
        "import",
        "-",
        input=lines([record(1, [card(0, 0), card(0, 1)], "FAILED", **fields) | {"job": "7_2"}, fault]),
    )
    exported = root("history", "export").stdout + root("history", "export", "--faults").stdout
    (out / "export.jsonl").write_text(exported)
    (out / "queue.json").write_text(json.dumps(alice.json("queue"), indent=1) + "\n")
    root.clear_up()
    with postgres_server() as server:
        database = server.new_database()
        root.configure(f'database = "{server.address(database)}"')
        root("history", "import", "-", input=exported)
        dump = server.run("pg_dump", "--no-owner", "--no-comments", server.address(database))
        (out / "postgres.sql").write_text(
            "".join(
                line + "\n"
                for line in dump.splitlines()
                if line and not line.startswith(("--", "\\restrict", "\\unrestrict"))
            )
        )
    subprocess.run(["chmod", "-R", "u=rwX,go=rX", out], check=True)


main(Path(__file__).parent / sys.argv[1])
