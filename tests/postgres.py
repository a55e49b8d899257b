"""A throw-away PostgreSQL server, reached only through a socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path


class Postgres:
    def __init__(self, folder):
        self.folder, self.numbers = folder, count()
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name))
        # It refuses to run as root.
        self.identity = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        folder.chmod(0o755)
        if self.identity:
            shutil.chown(folder, "nobody")
        self.run("initdb", "--no-sync", "--auth=trust", "--username=owner", "--encoding=UTF8", "data")

    def run(self, program, *arguments, input=None):
        command = [self.programs / program, *arguments]
        options = {"cwd": self.folder, "input": input, "text": True, "stdout": subprocess.PIPE, **self.identity}
        return subprocess.run(command, check=True, **options).stdout

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-k {self.folder} -c listen_addresses=''")

    def crash(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def address(self, database, user="owner"):
        return f"host={self.folder} dbname={database} user={user}"

    def sql(self, database, text, user="owner"):
        return self.run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.address(database, user), input=text).strip()

    @contextmanager
    def writes_blocked(self, database, table):
        """Whoever writes to the table meanwhile waits, in the middle of a transaction."""
        command = [self.programs / "psql", "-XqAt", self.address(database)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.folder, text=True, **pipes, **self.identity) as session:
            print(f"BEGIN; LOCK TABLE {table} IN SHARE MODE; SELECT 'locked';", file=session.stdin, flush=True)
            assert session.stdout.readline() == "locked\n"
            yield

    def new_database(self):
        name = f"history{next(self.numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name


@contextmanager
def postgres_server(place="/tmp"):
    with tempfile.TemporaryDirectory(prefix="berth-pg-", dir=place) as name:
        server = Postgres(Path(name))
        server.start()
        try:
            yield server
        finally:
            if (server.folder / "data/postmaster.pid").exists():
                server.crash()
