"""What the benchmarks share."""

import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
BERTH = ROOT / "build/release/berth"


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median."""
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def from_tests(name: str) -> ModuleType:
    sys.path.append(str(ROOT / "tests"))
    return import_module(name)
