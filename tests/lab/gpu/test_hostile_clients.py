"""What one user can do to root's daemon, and to everyone else's use of it."""

import fcntl
import os
import pwd
import resource
import select
import signal
import socket
import struct
import subprocess
import termios
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import wire
from harness import after, alive, stat_fields, until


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


# Cancelling one job that does not exist costs the daemon next to nothing.
CHEAP_CALL = wire.change([63])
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
                client.sendall(wire.frame(bytes(8 << 20))[:-1])
        until(lambda: sum(map(is_closed, clients)) >= 7)
        service.bob("run", "--", "true")


def test_costly_calls_that_are_never_read_leave_room_for_others(service):
    change = wire.change([63] * 30_000)  # Each is looked up.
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


@contextmanager
def lingering_socket():
    """A socket whose last close() blocks until the end of this block, since its peer reads nothing."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender = socket.create_connection(server.getsockname())
        with server.accept()[0]:
            sender.setblocking(False)
            with suppress(BlockingIOError):
                while True:
                    sender.send(bytes(65536))
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
            yield sender


def threads_of(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


def descriptors_of(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


# Each is a call, and how many copies of the socket go with it.
WAYS_TO_PASS_A_SOCKET = {
    "as a waiting job's streams": (wire.submit(attachment=1, hold=True), 3),
    "with a job that is refused": (wire.submit(attachment=1, gpus=99), 3),
    "with a call that takes none": (CHEAP_CALL, 3),
    "with too many others": (CHEAP_CALL, 9),
    "with half a call": (CHEAP_CALL[:7], 3),
    "with nonsense": (b"nonsense", 1),
}


@pytest.mark.parametrize("way", [*WAYS_TO_PASS_A_SOCKET, "behind nonsense, where it is never read"])
def test_a_socket_that_lingers_holds_up_nobody(service, way):
    daemon = service.root.daemon()
    with lingering_socket() as sender:
        # While the daemon is stopped, its copy becomes the last.
        with stopped(daemon), connections(service, 1) as (alice,):
            if way not in WAYS_TO_PASS_A_SOCKET:
                alice.sendall(b"nonsense" * 8192)
            call, copies = WAYS_TO_PASS_A_SOCKET.get(way, (CHEAP_CALL, 3))
            socket.send_fds(alice, [call], [sender.fileno()] * copies)
            sender.close()
        until(lambda: threads_of(daemon) > 1, "a close that blocks")
        service.bob("run", "--", "true")
        assert threads_of(daemon) > 1, "the close no longer blocks, so nothing was tested"
    until(lambda: threads_of(daemon) == 1)


def test_a_socket_that_lingers_in_a_running_jobs_connection_keeps_no_card(service):
    with lingering_socket() as sender:
        with connections(service, 1) as (alice,), open(os.devnull) as null:
            socket.send_fds(alice, [wire.submit(attachment=1, gpus=4, argv=["/bin/sleep", "600"])], [null.fileno()] * 3)
            until(lambda: service.bob.queue() == {"1": "RUNNING"})
            supervisor = int((service.home / "run/1.attempt").read_text().split("supervisor ")[1].split()[0])
            with stopped(supervisor):
                socket.send_fds(alice, [b"B"], [sender.fileno()])
                sender.close()
        service.bob("run", "--gpus", 4, "--", "true")
        until(lambda: not alive(supervisor))


def test_many_sockets_that_linger_take_only_a_few_threads(service):
    daemon = service.root.daemon()
    usual = descriptors_of(daemon)
    with ExitStack() as senders:
        with stopped(daemon), connections(service, 60) as clients:
            for client in clients:
                sender = senders.enter_context(lingering_socket())
                socket.send_fds(client, [b"nonsense"], [sender.fileno()])
                sender.close()
        until(lambda: threads_of(daemon) > 16)
        service.bob("run", "--", "true")
        assert threads_of(daemon) < 20
    until(lambda: threads_of(daemon) == 1 and descriptors_of(daemon) <= usual + 3)  # History has three files.
    service.alice("run", "--", "true")


def test_one_connection_gets_one_attached_job_and_leaves_no_descriptor(service):
    daemon = service.root.daemon()
    service.root("history")
    usual = descriptors_of(daemon)
    with connections(service, 1) as (alice,), open(os.devnull) as null:
        replies = []
        for token in range(20):
            socket.send_fds(alice, [wire.submit(token, attachment=1, hold=True)], [null.fileno()] * 3)
            replies.append(wire.reply(alice))
    assert [reply[0] for reply in replies] == [wire.ACCEPTED] + [wire.REFUSAL] * 19
    assert b"only one attached job" in replies[1]
    assert service.alice.ended(1)["state"] == "CANCELLED"
    until(lambda: descriptors_of(daemon) == usual)


BAD_CALLS = {
    b"no kind of attachment with the number 7": wire.submit(attachment=7),
    b"no kind of dependency with the number 4": wire.submit(after=[(4, 1)]),
    b"no kind of requeueing with the number 3": wire.submit(requeue=3),
    b"no scope of a signal with the number 9": wire.submit(time_limit=60, warning=(10, 5, 9)),
    b"999 is not a signal": wire.submit(time_limit=60, warning=(999, 5, 0)),
    b"-1 seconds is out of range": wire.submit(time_limit=-1),
    b"runs backwards": wire.submit(ranges=[(5, 1, 1)]),
    b"has a null byte": wire.submit(argv=["/bin/echo", "a\0b"]),
    b"with its pattern filled in": wire.submit(name="n" * 256, output="%x" * 2000),
    b"no action with the number 5": wire.change([1], action=5),
    b"0 is not a signal": wire.change([1], action=4),
}


def test_values_out_of_range_are_refused_by_name_and_nothing_is_stored(service):
    job = service.alice.submit("--hold", "--", "true")
    with connections(service, 1) as (alice,):
        for cause, call in BAD_CALLS.items():
            alice.sendall(call)
            reply = wire.reply(alice)
            assert (reply[0], cause in reply) == (wire.REFUSAL, True), reply
    assert service.bob.queue() == {job: "JobHeldUser"}


def test_a_lock_on_a_jobs_file_gets_no_outsider_signalled(service):
    alice = service.alice
    job = alice.submit("--", "sh", "-c", "trap 'echo yes >signalled' USR1; echo >ready; " + after("go")[2])
    alice.read("ready")
    # Root takes the lock by which a step enrols. A job's owner could bring that about through a setuid program.
    take_lock = (
        "import fcntl, sys; f = open(sys.argv[1], 'r+'); fcntl.lockf(f, fcntl.LOCK_EX, 1, 1 << 32); print(); input()"
    )
    (allocation,) = (service.home / "run").glob(f"{job}.alloc*")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/usr/bin/python3", "-uc", take_lock, allocation], **pipes) as outsider:
        outsider.stdout.readline()
        assert str(outsider.pid) in Path("/proc/locks").read_text()
        alice("slurm", "scancel", "--full", "--signal", "USR1", job)
        assert alice.read("signalled") == "yes"
        outsider.communicate(b"\n")
    assert outsider.returncode == 0
    alice.write("go")
