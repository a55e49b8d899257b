"""What one user can do to root's daemon, and to everyone else's use of it."""

import fcntl
import os
import resource
import select
import socket
import struct
import termios
import time
from contextlib import contextmanager, suppress

from harness import after, until


@contextmanager
def connections(machine, count):
    """As alice."""
    clients = [socket.socket(socket.AF_UNIX) for _ in range(count)]
    os.seteuid(42001)
    try:
        for client in clients:
            client.connect(str(machine.home / "berth.sock"))
    finally:
        os.seteuid(0)
    try:
        yield clients
    finally:
        for client in clients:
            client.close()


def frame(body):
    return b"B\1" + struct.pack("<I", len(body)) + body


def record(body):
    return struct.pack("<I", len(body)) + body


def is_closed(client):
    client.setblocking(False)
    with suppress(BlockingIOError):
        try:
            return client.recv(1) == b""
        except ConnectionResetError:
            return True
    return False


def test_silent_connections_use_up_only_their_own_users_share(machine):
    machine.root.sh("true", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    with connections(machine, 200):
        assert "which is the limit" in machine.alice("queue", code=1).stderr
        machine.bob("run", "--gpus", 1, "--", "true")
    until(lambda: machine.alice("queue", code=None).returncode == 0)


def test_unfinished_calls_cannot_fill_its_memory(service):
    with connections(service, 24) as clients:
        for client in clients:
            with suppress(ConnectionError):
                client.sendall(frame(bytes(8 << 20))[:-1])
        until(lambda: sum(map(is_closed, clients)) >= 7)
        service.bob("run", "--", "true")


def test_costly_calls_that_are_never_read_leave_room_for_others(service):
    # Change{cancel, 100,000 jobs that do not exist}, each of which is looked up.
    change = frame(record(b"\1" + record(b"\0\xa0\x8d\x06" + record(b"\x7e") * 100_000)))
    with connections(service, 60) as clients:
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
            client.sendall(change)
        service.bob("run", "--", "true")
        assert len(until(lambda: select.select(clients, [], [], 0)[0])) < 30
        assert b"there is no job 63" in select.select(clients, [], [], 0)[0][0].recv(4096)


def test_replies_that_are_not_taken_wait_for_their_reader_and_hold_up_nobody(service):
    # Change{cancel, one job that does not exist}
    change = frame(record(b"\1" + record(b"\0\1" + record(b"\x7e"))))

    def unread(client):
        return struct.unpack("i", fcntl.ioctl(client, termios.FIONREAD, bytes(4)))[0]

    with connections(service, 1) as (client,):
        client.sendall(change)
        size, calls = until(lambda: unread(client)), 1
        while unread(client) == calls * size:
            client.sendall(change)
            calls += 1
            # Once a later call is answered, this one has been.
            if not any(time.sleep(0.001) or unread(client) == calls * size for _ in range(100)):
                service.bob("run", "--", "true")
        replies = client.recv(calls * size, socket.MSG_WAITALL)
    assert replies.count(b"there is no job 63") == calls


def test_a_users_jobs_have_only_so_much_room(machine):
    machine.root.configure('room_per_user = "1M"')
    blocker = machine.root.submit("--gpus", 4, "--", *after("go"))
    for user in machine.alice, machine.bob:
        user.write("large.sh", "#!/bin/sh\n" + "#" * 600_000)
        user.submit("--gpus", 1, "--after", blocker, "large.sh")
    assert "room_per_user" in machine.alice("submit", "--gpus", 1, "large.sh", code=1).stderr
    machine.alice("cancel", "--all")
    machine.alice.submit("--gpus", 1, "large.sh")


def test_only_root_drains(service):
    assert "permission denied" in service.alice("drain", 0, code=1).stderr
    service.root("drain", 0)
    assert "permission denied" in service.alice("resume", 0, code=1).stderr
    assert len(service.alice.sh("open-gpus", "--gpus", 3).splitlines()) == 3
