"""login_host.py DNS COMMAND...

Runs a command as on a host that has Slurm's commands and none of its files. It must be started inside the Slurm lab, in
a mount namespace of its own. Its name server is on the lab's loopback, and DNS says what that does: "names" the
controller, "denies" every name, or stays "silent".
"""

import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

SRV, NO_SUCH_NAME = 33, 3


def answer(query, names_controller):
    question = query[12 : query.index(b"\0", 12) + 5]
    if not (names_controller and question.startswith(b"\x0a_slurmctld\x04_tcp")):
        return query[:2] + struct.pack(">5H", 0x8180 | NO_SUCH_NAME, 1, 0, 0, 0) + question
    target = struct.pack(">3H", 0, 0, 6817) + b"\x04head\0"
    record = struct.pack(">3HIH", 0xC00C, SRV, 1, 60, len(target)) + target
    return query[:2] + struct.pack(">5H", 0x8180, 1, 1, 0, 0) + question + record


def serve(server, names_controller):
    while True:
        query, client = server.recvfrom(512)
        server.sendto(answer(query, names_controller), client)


def main(behaviour, *command):
    assert socket.gethostname() == "head", "this is not the Slurm lab"
    resolver = Path("/run/login-resolv.conf")
    resolver.write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", resolver, "/etc/resolv.conf"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/etc/slurm"], check=True)
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    if behaviour != "silent":
        threading.Thread(target=serve, args=(server, behaviour == "names"), daemon=True).start()
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
