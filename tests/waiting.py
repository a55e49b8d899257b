"""Waits that are patient with a slow machine, and soon give up on what will not happen.

A deadline alone cannot tell the two apart. So a wait also looks at the processes that the tests have started. While one
of them is running, is queued for a processor or waits for the disk, only PATIENCE limits the wait. While all of them
sleep, only a timer can still bring the change, and the wait ends once they have slept for longer than any timer lasts.
"""

import inspect
import os
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = int(os.environ.get("BERTH_TEST_PATIENCE", "150"))
# A process with this anywhere in its environment is the tests' own, even if it has left its parent, as a daemon does.
OWNER_TAG = f"tests-{os.getpid()}-own"
# In seconds. The suites that know how long their processes may all sleep set this. A cluster's timers take minutes.
longest_sleep = None


def stat_fields(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ["X", "0"]


def process_ids():
    """Path.glob will not do here, because it fails if a process ends while it looks."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def has_owner_tag(pid):
    with suppress(OSError):
        return OWNER_TAG.encode() in Path(f"/proc/{pid}/environ").read_bytes()
    return False


def own_process_states():
    """Returns the state, as ps shows it, of each live process that the tests have started."""
    fields = {pid: stat_fields(pid) for pid in process_ids()}
    own = {os.getpid(), *filter(has_owner_tag, fields)}
    while children := {pid for pid in fields.keys() - own if int(fields[pid][1]) in own}:
        own |= children
    return [fields[pid][0] for pid in own - {os.getpid()} if fields[pid][0] not in "ZX"]


class Wait:
    """One wait. Its owner calls reason_to_give_up() several times a second."""

    LOOK_EVERY = 0.2
    # A process that hands over to a child can escape one look, so it takes this many to be sure that none is left.
    EMPTY_LOOKS = 10

    def __init__(self):
        self.began = self.looked = time.monotonic()
        self.slept = self.empty_looks = 0

    def is_overdue(self):
        return time.monotonic() - self.began > PATIENCE

    def reason_to_give_up(self):
        now = time.monotonic()
        if self.is_overdue():
            return f"{PATIENCE} s have passed"
        if longest_sleep is None or now - self.looked < self.LOOK_EVERY:
            return None
        states = own_process_states()
        if not {"R", "D", "t"} & set(states):
            # After a long gap, in which this process itself could not run, one look says little about the others.
            self.slept += min(now - self.looked, 5 * self.LOOK_EVERY)
        self.looked = now
        self.empty_looks = 0 if states else self.empty_looks + 1
        if self.empty_looks >= self.EMPTY_LOOKS:
            return "no process is left that could bring it about"
        if self.slept > longest_sleep:
            return f"every process has been asleep for {longest_sleep} s"
        return None


def describe(condition):
    try:
        return f"`{' '.join(inspect.getsource(condition).split())}`"
    except (OSError, TypeError):
        return repr(condition)


def until(condition, what=None, *, needs=None):
    """Returns the first true value of condition(). `needs` is a Popen after whose end that can no longer come."""
    __tracebackhide__ = True
    wait, reason = Wait(), None
    # The condition is tried once more after a reason has been found, because it may have come true just before.
    while not (value := condition()):
        if reason:
            raise AssertionError(f"gave up waiting for {what or describe(condition)}: {reason}")
        time.sleep(0.01)
        reason = wait.reason_to_give_up()
        if needs is not None and needs.poll() is not None:
            reason = f"{needs.args} has ended with {needs.returncode}"
    return value
