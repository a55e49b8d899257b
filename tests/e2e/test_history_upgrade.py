"""A store gains columns while the first release, on nodes that have yet to upgrade, goes on using it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import ROOT
from histories import START, lines, load, record
from postgres import postgres_server

ADDED = {
    "partition": "gpu",
    "account": "physics",
}
UNKNOWN = dict.fromkeys(ADDED)

# The first release's own statements, with values in place of their parameters.
KEY = "job, engine, cluster, attempt, moment, host"
OTHERS = (
    'alias, "user", name, state, exit_code, signal, reason, note, submitted, started, ended, isolation, '
    "completeness, utilisation, peak_memory, joules"
)


def released_write(job):
    start = START + 700 * job
    excluded = ", ".join(f"excluded.{column}" for column in OTHERS.split(", "))
    return f"""
        INSERT INTO records ({KEY}, {OTHERS})
        VALUES ('{job}', 'slurm', '', 0, {start}, '', '', 'alice', 'train', 'TIMEOUT', NULL, NULL, '', '', NULL,
                {start}, {start + 600}, '', 15, NULL, NULL, NULL)
        ON CONFLICT ({KEY}) DO UPDATE SET ({OTHERS}, revision) = ({excluded}, records.revision + 1)
        WHERE excluded.completeness > records.completeness RETURNING revision"""


def added_fields(berth, job):
    return {key: berth.record(job)[key] for key in ADDED}


class ReleasedSqlite:
    version = "PRAGMA user_version"
    columns = "SELECT count(*) FROM pragma_table_info('records')"

    def __init__(self, berth):
        self.path = berth.home / "history.db"
        berth.home.mkdir(exist_ok=True)
        for name in "history.db", "history.db-wal":
            shutil.copy(ROOT / "tests/stored/1/home" / name, berth.home)

    def sql(self, text):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            return "\n".join(str(row[0]) for row in database.execute(text))


class ReleasedPostgres:
    version = "SELECT max(version) FROM berth_schema"
    columns = "SELECT count(*) FROM information_schema.columns WHERE table_name = 'records'"

    def __init__(self, berth, server):
        self.server, self.database = server, server.new_database()
        self.sql((ROOT / "tests/stored/1/postgres.sql").read_text())
        berth.configure(f'database = "{server.address(self.database)}"')

    def sql(self, text):
        return self.server.sql(self.database, text)


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, berth):
    """A store as the first release left it."""
    if request.param == "sqlite":
        return ReleasedSqlite(berth)
    return ReleasedPostgres(berth, request.getfixturevalue("postgres"))


def test_a_reader_does_without_the_new_columns(berth, released):
    columns = released.sql(released.columns)
    released.sql(released_write(100))
    assert added_fields(berth, 100) == UNKNOWN
    assert released.sql(released.columns) == columns


def test_the_release_still_writes_once_the_columns_are_there(berth, released):
    load(berth, [record(100, [], "RUNNING", **ADDED)])
    assert released.sql(released.version) == "1", "the release refuses any later version"
    assert [released.sql(released_write(job)) for job in (100, 101)] == ["1", "0"]
    assert (berth.record(100)["state"], added_fields(berth, 100)) == ("TIMEOUT", ADDED)
    assert added_fields(berth, 101) == UNKNOWN


def test_the_release_still_completes_a_record_that_has_a_name_and_only_a_hooks_outcome(berth, released):
    load(berth, [record(100, [], "RUNNING")])
    load(berth, [record(100, [], "FAILED", name=None)])
    assert released.sql("SELECT name FROM records WHERE job = '100' AND completeness < 14") == "train"
    released.sql(released_write(100))
    assert berth.record(100)["state"] == "TIMEOUT"


def test_a_node_that_may_not_add_the_columns_says_so_and_stores_the_rest(berth):
    with postgres_server() as server:
        store = ReleasedPostgres(berth, server)
        store.sql("CREATE ROLE node LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO node")
        as_node, as_owner = (f'database = "{server.address(store.database, role)}"' for role in ("node", "owner"))
        text = lines([record(100, [], **ADDED)])
        berth.configure(as_node)
        result = berth("history", "import", "-", input=text)
        assert (result.stdout[:7], result.stderr.count("once as its owner")) == ("1 added", 1)
        assert berth("history", "import", "-", input=text).stdout.endswith("1 already there\n")
        assert added_fields(berth, 100) == UNKNOWN

        berth.configure(as_owner)
        berth("history", "sync")
        berth.configure(as_node)
        result = berth("history", "import", "-", input=text)
        assert ("1 updated" in result.stdout, result.stderr) == (True, "")
        assert added_fields(berth, 100) == ADDED
