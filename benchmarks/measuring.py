"""Running a command for its wall time and the peak memory of its process tree."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

LOWERCHECK = [sys.executable, "-P", "-m", "lowercheck"]
STOCK = [sys.executable, str(Path(__file__).with_name("stock.py")), "lowercheck.yaml"]


@dataclass
class Measured:
    seconds: float
    output: bytes
    peak_bytes: int


def measure(command: list[str], folder: Path, *, one_core: bool = False, memory: bool = False) -> Measured:
    """Sampling memory takes time, so a run gives either figure, never both."""
    pin = (lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})) if one_core else None
    with (folder / "stdout").open("w+b") as output:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL, preexec_fn=pin
        )
        while memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                # Proportional size: a page that forks share counts once.
                root = psutil.Process(process.pid)
                peak = max(peak, sum(one.memory_full_info().pss for one in (root, *root.children(True))))
            time.sleep(0.02)
        if process.wait() not in (0, 1):
            raise SystemExit(f"{' '.join(command)} failed in {folder}")
        seconds = time.perf_counter() - began
        output.seek(0)
        return Measured(seconds, output.read(), peak)
