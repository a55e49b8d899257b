#!/usr/bin/env python3
"""Measures Slurm's hooks, `history sync`, and look-ups in a large history, in SQLite and in PostgreSQL.

sudo tests/labs/gpu-lab bench/cluster_history.py [RECORDS]
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from measuring import BERTH, from_tests, seconds

CARDS = 512
SPOOLED = 50_000
# Each job has one card. `n` counts from 1, and the ids that the database gives follow it.
FILL = f"""
INSERT INTO cards (uuid, host, gpu_index, minor, pci, model, memory, simulated, slurm_index, make, parent)
  SELECT 'GPU-' || (10000000 + n), 'n' || (n / 8), n % 8, n % 8, '', 'A100', -1, 0, n % 8, 0, '' FROM numbers
  WHERE n <= {CARDS};
INSERT INTO records (job, engine, cluster, attempt, moment, host, alias, "user", name, state, reason, note, started,
    ended, isolation, completeness)
  SELECT '' || n, 'slurm', 'elm', 0, 1600000000 + n, 'n' || (n % {CARDS} / 8), '', 'user' || (n % 200), 'train',
    'COMPLETED', '', '', 1600000000 + n, 1600000600 + n, 'cgroup', 15 FROM numbers;
INSERT INTO uses SELECT id, 0, 1 + id % {CARDS}, moment FROM records;
"""


def run(*command: str | Path) -> None:
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)


def median_ms(*command: str | Path, times: int = 21) -> float:
    return 1000 * seconds(lambda: run(*command), times)


def measure_hooks(top: Path) -> None:
    folder = top / "slurm"
    os.environ["BERTH_HOME"] = str(top / "hooks")
    run(BERTH, "setup", "slurm", "--out", folder)
    (folder / "empty").write_text("#!/bin/sh\n/bin/true\n")
    (folder / "empty").chmod(0o755)
    slurms = {"SLURM_CONF": str(folder / "slurm.conf"), "SLURM_JOB_ID": "1", "SLURM_JOB_GPUS": "1,2"}
    os.environ.update(slurms)
    for nodes in 100, 10_000:
        (folder / "slurm.conf").write_text(f"Include nodes.conf\nNodeName=other[1-{nodes}] Gres=gpu:4\n")
        floor = median_ms(folder / "empty")
        for hook in "prolog", "epilog":
            samples = []
            for _ in range(21):
                if hook == "epilog":
                    run(folder / "prolog")
                samples.append(median_ms(folder / hook, times=1))
            took = statistics.median(samples)
            print(f"{hook}, {nodes} nodes: {took:.1f} ms, {took / floor:.1f} times an empty script")
    for name in slurms:
        del os.environ[name]


def measure_store(label: str, home: Path, records: int, execute: Callable[[str], None]) -> None:
    os.environ["BERTH_HOME"] = str(home)
    run(BERTH, "history", "sync")
    count = f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {records}) SELECT n FROM c"
    execute(f"CREATE TEMPORARY TABLE numbers AS {count}; {FILL}")
    floor = median_ms(BERTH, "--version")
    for what, words in ("a job", [str(records // 2)]), ("a card's latest", ["--gpu", "GPU-10000007"]):
        took = median_ms(BERTH, "history", "--json", *words)
        print(f"{label}, {what} among {records}: {took:.1f} ms, {took / floor:.1f} times starting berth")

    (home / "spool/done").mkdir(parents=True)
    for job in range(records + 1, records + SPOOLED + 1):
        cards = [{"uuid": f"GPU-{job % 8}", "host": "n1"}]
        record = {"engine": "slurm", "job": str(job), "state": "FAILED", "start": "2026-03-02T09:15:04Z", "gpus": cards}
        (home / f"spool/done/{job}@n1@0.0.json").write_text(f"n1 boot\n{json.dumps(record)}\n")
    print(f"{label}, sync of {SPOOLED}: {SPOOLED / median_ms(BERTH, 'history', 'sync', times=1) * 1000:.0f} a second")


def main() -> None:
    records = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    # /var/tmp is on a disk, where a sync costs something.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        top = Path(name)
        top.chmod(0o755)
        measure_hooks(top)

        def in_sqlite(sql: str) -> None:
            with closing(sqlite3.connect(top / "sqlite/history.db")) as database:
                database.executescript(f"PRAGMA cache_size = -1000000; BEGIN; {sql} COMMIT;")

        measure_store("SQLite", top / "sqlite", records, in_sqlite)
        with from_tests("postgres").postgres_server("/var/tmp") as server:
            address = server.address("postgres")
            (top / "postgres").mkdir()
            (top / "postgres/berth.toml").write_text(f'database = "{address}"')

            def in_postgres(sql: str) -> None:
                server.sql("postgres", f"SET session_replication_role = replica; {sql} ANALYZE;")

            measure_store("PostgreSQL", top / "postgres", records, in_postgres)


if __name__ == "__main__":
    main()
