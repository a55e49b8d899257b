"""Which Slurm the labs run."""

import os
import re
from pathlib import Path


def release_in(root):
    """That of the Slurm in a root, such as "24.11", which sorts as text."""
    packages = Path(root, "var/lib/dpkg/status").read_text()
    found = re.search(r"^Package: slurmd\n(?:.+\n)*?Version: (\d+\.\d+)", packages, re.MULTILINE)
    return found[1] if found else ""


RELEASE = release_in(os.environ.get("LAB_ROOT") or "/")
