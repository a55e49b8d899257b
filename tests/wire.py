"""Version 1 of the wire, for tests that send what berth's own commands never would. See src/base/codec.h."""

import socket
import struct

REFUSAL, ACCEPTED = 0, 2
NOTHING = b"\0"


def record(*members):
    body = b"".join(members)
    return struct.pack("<I", len(body)) + body


def frame(body):
    return b"B\1" + record(body)


def unsigned(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + unsigned(number >> 7)


def signed(number):
    return unsigned(2 * number if number >= 0 else -2 * number - 1)


def text(value):
    return unsigned(len(value.encode())) + value.encode()


def items(encoded):
    return unsigned(len(encoded)) + b"".join(encoded)


def optional(encoded):
    return NOTHING if encoded is None else b"\1" + encoded


def job_id(number, task=None):
    return record(signed(number), optional(None if task is None else unsigned(task)))


def request(*, gpus=0, time_limit=None, ranges=None, after=(), singleton=False, hold=False, name="job", **rest):
    """`after` has a kind, a job and maybe a task for each. `rest` can have `output`, `warning` and `requeue`."""
    array = ranges and record(items([record(*map(unsigned, each)) for each in ranges]))
    warning = rest.get("warning")
    return record(
        record(unsigned(gpus)),
        b"\1\1",
        optional(None if time_limit is None else signed(time_limit)),
        optional(array),
        items([record(unsigned(kind), job_id(*job)) for kind, *job in after]),
        unsigned(singleton),
        unsigned(hold),
        text(name),
        record(text(rest.get("output", ""))),
        text(""),
        unsigned(0),
        NOTHING,
        optional(warning and record(signed(warning[0]), signed(warning[1]), unsigned(warning[2]))),
        unsigned(rest.get("requeue", 0)),
    )


def submit(token=1, attachment=0, argv=("/bin/true",), **asked):
    work = record(items([text(word) for word in argv]), text(""), unsigned(0), items([]), text("/"))
    return frame(record(b"\0", record(unsigned(token), b"\0\0", unsigned(attachment), request(**asked), work)))


def change(jobs, action=0, signal=0, scope=0):
    ids = items([job_id(job) for job in jobs])
    return frame(record(b"\1", record(unsigned(action), ids, b"\0", signed(signal), unsigned(scope))))


def locate(job, task=None):
    return frame(record(b"\4", record(job_id(job, task))))


def reply(client):
    """The body of the next reply, whose first byte says what it is."""
    (size,) = struct.unpack("<I", client.recv(6, socket.MSG_WAITALL)[2:])
    return client.recv(size, socket.MSG_WAITALL)
