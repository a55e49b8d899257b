"""What one user can do to root's daemon, and to everyone else's use of it."""

import fcntl
import os
import pwd
import resource
import select
import signal
import socket
import struct
import termios
from contextlib import contextmanager, suppress

from harness import after, stat_fields, until


@contextmanager
def connections(machine, count, user="alice"):
    clients = [socket.socket(socket.AF_UNIX) for _ in range(count)]
    os.seteuid(pwd.getpwnam(user).pw_uid)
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


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: stat_fields(pid)[0] == "T", f"process {pid} to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def frame(body):
    return b"B\1" + struct.pack("<I", len(body)) + body


def record(body):
    return struct.pack("<I", len(body)) + body


# This is Change{cancel, one job that does not exist}, which costs the daemon next to nothing.
CHEAP_CALL = frame(record(b"\1" + record(b"\0\1" + record(b"\x7e"))))
REFUSAL = b"there is no job 63"


def bytes_to_read(client):
    return struct.unpack("i", fcntl.ioctl(client, termios.FIONREAD, bytes(4)))[0]


def has_been_read(client):
    """Whether the daemon has read all that the client has sent."""
    return struct.unpack("i", fcntl.ioctl(client, termios.TIOCOUTQ, bytes(4)))[0] == 0


def receive(client, size):
    received = bytearray()

    def is_complete():
        received.extend(client.recv(min(bytes_to_read(client), size - len(received))))
        return len(received) == size

    until(is_complete, f"{size} bytes of replies")
    return bytes(received)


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
    with connections(service, 60) as clients, connections(service, 1, "bob") as (bob,), select.epoll() as replies:
        # epoll lists sockets in the order in which they became readable, however late this test gets to look.
        for client in *clients, bob:
            replies.register(client, select.EPOLLIN | select.EPOLLONESHOT)
        answered = []

        def answered_so_far():
            answered.extend(descriptor for descriptor, _ in replies.poll(0))
            return answered

        with stopped(service.root.daemon()):
            for client in clients:
                client.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
                client.sendall(change)
        first = until(answered_so_far, "the daemon to start on the costly calls")[0]
        bob.sendall(CHEAP_CALL)
        until(lambda: bob.fileno() in answered_so_far(), "the reply to bob")
        assert answered.index(bob.fileno()) < len(clients) / 2
        assert REFUSAL in os.read(first, 4096)
        service.bob("run", "--", "true")


def test_replies_that_are_not_taken_wait_for_their_reader_and_hold_up_nobody(service):
    with connections(service, 1) as (alice,), connections(service, 1, "bob") as (bob,):
        alice.sendall(CHEAP_CALL)
        size, calls = until(lambda: bytes_to_read(alice), "the first reply"), 1
        # The loop ends when alice's socket is full, and the daemon is left holding a reply.
        while bytes_to_read(alice) == calls * size:
            alice.sendall(CHEAP_CALL)
            calls += 1
            until(lambda: has_been_read(alice), "the daemon to read alice's call")
            # The daemon answers in the order in which it reads, so after this it has tried to answer alice.
            bob.sendall(CHEAP_CALL)
            assert REFUSAL in receive(bob, size)
        service.bob("run", "--", "true")
        assert bytes_to_read(alice) < calls * size, "the reply was only late, and never held back"
        assert receive(alice, calls * size).count(REFUSAL) == calls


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
