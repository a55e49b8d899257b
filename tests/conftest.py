import os
import signal

import pytest

import waiting

pytest.register_assert_rewrite("harness")


def pytest_configure():
    os.environ["STARTED_BY"] = waiting.OWNER_TAG
    # Under nohup or a script's `&` these are ignored, and berth would inherit that from the tests that send them.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def _longest_sleep(request, monkeypatch):
    """Outside the clusters' labs, no test waits for a timer that lasts half as long as this."""
    if request.path.parent.name != "host":
        monkeypatch.setattr(waiting, "longest_sleep", 30)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Where everything has been installed, a test that does not run has failed."""
    report = (yield).get_result()
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("BERTH_NO_SKIPS"):
        report.outcome = "failed"
