"""Stops or kills a process at a system call. The product needs no hooks for this, and no boundary can be forgotten."""

import ctypes
import os
import signal
import struct
import time

TRACE_ME, SYSCALL, DETACH, SEIZE, INTERRUPT, GET_SYSCALL_INFO = 0, 24, 17, 0x4206, 0x4207, 0x420E
MARK_SYSCALL_STOPS = 1
ALL_CHILDREN = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def ptrace(request, pid, address=0, data=0):
    if libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)) < 0:
        raise OSError(ctypes.get_errno(), "ptrace")


def entering(pid):
    """The number of the call that a stopped process is about to make, or None if it is returning from one."""
    info = ctypes.create_string_buffer(88)
    ptrace(GET_SYSCALL_INFO, pid, len(info), ctypes.addressof(info))
    return struct.unpack_from("Q", info, 24)[0] if info.raw[0] == 1 else None


def trace_me():
    """For the preexec_fn of a process that `stop_between_calls` or `first_between_calls` is to follow."""
    ptrace(TRACE_ME, 0)


def stop_between_calls(pid, look):
    """Runs `pid` one system call at a time until look() is true, and returns that value. The process stays stopped."""
    while os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
        if seen := look():
            return seen
        ptrace(SYSCALL, pid)
    return None


def first_between_calls(pid, look):
    """Returns the first true value that look() has between two system calls of `pid`, and lets the process go on."""
    if seen := stop_between_calls(pid, look):
        ptrace(DETACH, pid)
    return seen


def kill_before_call(pid, position, begin):
    """Calls begin(), which returns a future, and kills `pid` just before its call at `position` from then.

    A run of the same call, such as the writes of one commit, counts once. Returns the future, and False if that
    finished first.
    """
    ptrace(SEIZE, pid, 0, MARK_SYSCALL_STOPS)
    ptrace(INTERRUPT, pid)
    os.waitpid(pid, ALL_CHILDREN)
    future, previous, passed_on, interrupted = begin(), None, 0, False
    while True:
        ptrace(SYSCALL, pid, 0, passed_on)
        while (event := os.waitpid(pid, ALL_CHILDREN | os.WNOHANG))[0] == 0:
            if future.done() and not interrupted:
                ptrace(INTERRUPT, pid)
                interrupted = True
            time.sleep(0.0001)
        status = event[1]
        if not os.WIFSTOPPED(status):
            return future, False
        at_call = os.WSTOPSIG(status) == signal.SIGTRAP | 0x80
        passed_on = 0 if at_call or status >> 16 else os.WSTOPSIG(status)
        if interrupted:
            ptrace(DETACH, pid, 0, passed_on)
            return future, False
        if at_call and (call := entering(pid)) not in (None, previous):
            if position == 0:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, ALL_CHILDREN)
                return future, True
            previous, position = call, position - 1
