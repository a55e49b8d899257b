"""What the benchmarks share."""

import os
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
BERTH = Path(os.environ.get("BERTH_UNDER_TEST", ROOT / "build/release/berth")).resolve()


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median."""
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def from_tests(name: str) -> ModuleType:
    if str(ROOT / "tests") not in sys.path:
        sys.path.append(str(ROOT / "tests"))
    return import_module(name)


def submit_all(home: Path, calls: Iterable[bytes]) -> None:
    """Sends the calls that tests/wire.py has made, without the cost of starting a command for each."""
    wire = from_tests("wire")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(home / "berth.sock"))
        for call in calls:
            client.sendall(call)
            if (reply := wire.reply(client))[0] != wire.ACCEPTED:
                raise RuntimeError(reply)
