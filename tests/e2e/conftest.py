import tempfile
from pathlib import Path

import pytest

from harness import FakeNvml, User, assert_no_sanitizer_report
from postgres import postgres_server


@pytest.fixture
def berth():
    """One user with a queue of four simulated cards."""
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="berth-", dir="/tmp") as name:
        top = Path(name).resolve()
        (top / "work").mkdir()
        user = User(top / "work", top / "home", top, BERTH_SIMULATE="4")
        yield user
        user.clear_up()
        assert_no_sanitizer_report(top)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request, berth):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        berth.configure(f'database = "{server.address(server.new_database())}"')
        berth("history", "sync")


@pytest.fixture
def nvml(berth):
    library = FakeNvml(berth.folder / "nvml")
    del berth.env["BERTH_SIMULATE"]
    berth.env["LD_LIBRARY_PATH"] = str(library.folder)
    berth.configure('isolation = "none"\nprobe_timeout = "2s"')
    return library
