#!/usr/bin/python3
"""Measures `suspects` on a million jobs, and `report` with its page in Chromium on 100,000, both on 504 cards."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import BERTH, from_tests, seconds

histories, browser = from_tests("histories"), from_tests("browser")


def berth(*words: str | Path) -> float:
    return seconds(
        lambda: subprocess.run([BERTH, *words], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 3
    )


def fill(home: Path, jobs: int) -> None:
    os.environ.update(BERTH_HOME=str(home), BERTH_ENGINE="local")
    text = histories.lines(histories.site(jobs, hosts=63, per_host=8, bad=[histories.card(9, 2)]))
    subprocess.run([BERTH, "history", "import", "-"], input=text, text=True, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        top = Path(name)
        for jobs in 1_000_000, 100_000:
            fill(top / str(jobs), jobs)
            judging, exporting = berth("suspects"), berth("history", "export")
            print(f"{jobs} jobs: suspects {judging:.2f} s, {judging / exporting:.2f} times `history export`")
        page = top / "report.html"
        print(f"report {berth('report', '--out', page):.2f} s, {page.stat().st_size / 1e6:.1f} MB")
        chromium = browser.Browser()
        try:
            print(f"opening it {seconds(lambda: chromium.open(page), 3):.2f} s")
            print(f"a filter {1000 * seconds(lambda: chromium.fill('job', 'a'), 3):.0f} ms")
            scroll = """document.getElementById('lanes').scrollTop += 900;
                new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))"""
            print(f"a frame of scrolling {1000 * seconds(lambda: chromium.value(scroll), 7):.0f} ms")
            if len(sys.argv) > 1:
                chromium.picture(sys.argv[1])
        finally:
            chromium.close()


if __name__ == "__main__":
    main()
