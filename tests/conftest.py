import os

import pytest

pytest.register_assert_rewrite("harness")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Where everything has been installed, a test that does not run has failed."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("BERTH_NO_SKIPS"):
        report.outcome = "failed"
