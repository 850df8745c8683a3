"""Running a command for the time and the peak memory of its whole process tree. Linux only."""

import contextlib
import ctypes
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

LOWERCHECK = [sys.executable, "-P", "-m", "lowercheck"]
STOCK = [sys.executable, str(Path(__file__).with_name("stock.py")), "lowercheck.yaml"]
_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: bytes


def measure(command: list[str], folder: Path, *, one_core: bool = False, memory: bool = False) -> Measured:
    """Sampling memory takes a few percent of a core, so it is only done on request."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that orphans' time is counted
    _collect_orphans()  # of a run that was not measured
    pin = (lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})) if one_core else None
    with (folder / "stdout").open("w+b") as output, (folder / "stderr").open("wb") as errors:
        began, spent, peak = time.perf_counter(), _cpu_seconds(), 0
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors, preexec_fn=pin)
        while memory and process.poll() is None:
            sampled = time.process_time()
            peak = max(peak, _memory())
            time.sleep(max(0.05, 20 * (time.process_time() - sampled)))
        if process.wait() not in (0, 1):
            raise SystemExit(f"{' '.join(command)} failed:\n{(folder / 'stderr').read_text()[-2000:]}")
        seconds = time.perf_counter() - began
        _collect_orphans()
        output.seek(0)
        return Measured(seconds, _cpu_seconds() - spent, peak, output.read())


def _collect_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _memory() -> int:
    """A page that forks share counts once. So does a mapped file, whoever else on the machine maps it."""
    own = mapped = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(OSError, KeyError):
            lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()[1:]
            sizes = {name: 1024 * int(size) for name, size, _ in map(str.split, lines)}
            own += sizes["Pss:"] - sizes["Pss_File:"]
            mapped = max(mapped, sizes["Rss:"] - sizes["Anonymous:"])
    return own + mapped
