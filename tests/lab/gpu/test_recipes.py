"""Runs the commands of docs/recipes.md as they are written, with the real tools and no network."""

import json
import re
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import ROOT, opened, remembered, until

pytestmark = pytest.mark.cgroup2

RECIPES = {
    section.partition("\n")[0]: "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    for section in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
}
# With the seed 2, it fails the first time.
TRAIN = """
import argparse, os, sys
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--seed", type=int)
given = parser.parse_args()
if given.seed == 2 and not os.path.exists(f"tried{given.lr}"):
    open(f"tried{given.lr}", "w")
    sys.exit("MemoryError")
print("trained", given.lr, given.seed)
"""


@pytest.fixture
def user(machine):
    root = machine.root
    root.configure('cpus = 4\nkill_wait = "3s"')
    root.env.update(USER="root", PYTHONDONTWRITEBYTECODE="1")
    root.env["PATH"] = f"{ROOT}/build/tools/clients/bin:{root.env['PATH']}"
    root.write("train.py", TRAIN)
    return root


def follow(user, title):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # Snakemake sleeps for over half a minute between two looks at its jobs, which the harness would take for a hang.
    options = {"cwd": user.folder, "env": user.env, "text": True, "timeout": 300}
    result = subprocess.run(["bash", "-ec", RECIPES[title]], check=False, **options, **streams)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_every_recipe_has_a_test():
    tested = re.findall(r'follow\(user, "(.*?)"\)', (ROOT / "tests/lab/gpu/test_recipes.py").read_text())
    assert list(RECIPES) == tested


def test_a_sweep(user):
    output = follow(user, "A sweep")
    assert "2 tasks: FAILED with exit code 1: MemoryError\n  1_[2,5]\n  all with seed=2" in output
    assert "==> 2_2 <==\ntrained 0.1 2\n\n==> 2_5 <==\ntrained 0.01 2\n" in output
    assert "2\tpython train.py --lr 0.003 --seed 8\n" in output
    assert user.read("half.txt") == "trained 0.5 9"


def test_jupyter(user):
    (user.folder / ".jupyter").mkdir()
    user.write(".jupyter/jupyter_server_config.py", "c.ServerApp.allow_root = True")
    address, token = re.search(r"(http://\S+)/lab\?token=(\w+)", follow(user, "Jupyter")).groups()
    request = urllib.request.Request(f"{address}/api/kernels?token={token}", data=b"{}")
    with urllib.request.urlopen(request) as reply:
        assert json.load(reply)["name"] == "python3"
    (row,) = user.json("queue")
    assert (row["time_limit_seconds"], len(row["gpus"])) == (12 * 3600, 1)
    user("cancel", "--name", "jupyter")


DDP = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
with open("rank" + os.environ["LOCAL_RANK"], "w") as file:
    print(int(total), os.environ["CUDA_VISIBLE_DEVICES"], file=file)
dist.destroy_process_group()
"""


def test_torchrun(user):
    user.write("ddp.py", DDP)
    follow(user, "torchrun")
    assert user.read("rank0") == user.read("rank1") == "2 0,1"


def test_hydra(user):
    user.write("config.yaml", "optimizer: {lr: 1}")
    main = "hydra.main(version_base=None, config_path='.', config_name='config')(lambda config: None)"
    user.write("app.py", f"import hydra\n{main}()")
    follow(user, "Hydra")
    for task, rate in ("1_1", "0.1"), ("1_2", "0.01"):
        assert user.read(f"outputs/{task}/.hydra/config.yaml").endswith(f"lr: {rate}")


SNAKEFILE = """
rule all:
    input: "cards"

rule look:
    output: "cards"
    shell: "open-gpus >{output}"
"""


def test_snakemake(user):
    user.write("Snakefile", SNAKEFILE)
    user.env["PATH"] = user.env["PATH"].partition(":")[2]  # Debian's Snakemake needs Debian's Python.
    follow(user, "Snakemake")
    user("wait")
    assert len(opened(user.read("cards"))) == 1
    assert opened(user.read("cards")) == remembered(user.record(1))


def test_notices(user):
    posts = {}

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            posts[self.path] = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        user.env.update(NTFY_URL=f"{address}/ntfy", SLACK_WEBHOOK=f"{address}/slack")
        follow(user, "Notices through ntfy or Slack")
        until(lambda: len(posts) == 2, "both notices")
        server.shutdown()
    assert posts["/ntfy"] == "job 1 (baseline) is COMPLETED"
    assert json.loads(posts["/slack"]) == {"text": 'job 2 (the "big" one) is FAILED with exit code 2'}
