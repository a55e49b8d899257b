import tempfile
from pathlib import Path

import pytest

from harness import User, assert_no_sanitizer_report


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
