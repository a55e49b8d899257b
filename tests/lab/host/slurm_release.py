"""Which Slurm the labs run."""

import os
import re
from pathlib import Path


def _installed_release():
    packages = Path(os.environ.get("LAB_ROOT") or "/", "var/lib/dpkg/status").read_text()
    found = re.search(r"^Package: slurmd\n(?:.+\n)*?Version: (\d+\.\d+)", packages, re.MULTILINE)
    return found[1] if found else ""


# Such as "24.11", which sorts as text.
RELEASE = _installed_release()
