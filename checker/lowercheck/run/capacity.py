"""How much this machine, or the container on it, can run at once."""

import math
import os
from pathlib import Path

import psutil

WORKER_BYTES = 700 * 2**20  # a fork's own pages, before a model's weights
COPIES_OF_WEIGHTS = 8  # that a lowering holds at its peak
_CGROUP = Path("/sys/fs/cgroup")


def cores(cgroup: Path = _CGROUP) -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _groups(cgroup):
        v1 = _numbers(folder / "cpu/cpu.cfs_quota_us") + _numbers(folder / "cpu/cpu.cfs_period_us")
        for quota in (_numbers(folder / "cpu.max"), v1):
            if len(quota) == 2:
                count = min(count, math.ceil(quota[0] / quota[1]))
    return count


def free_memory(cgroup: Path = _CGROUP) -> int:
    free: int = psutil.virtual_memory().available
    for folder in _groups(cgroup):
        for limit, usage in (
            (folder / "memory.max", folder / "memory.current"),
            (folder / "memory/memory.limit_in_bytes", folder / "memory/memory.usage_in_bytes"),
        ):
            if numbers := _numbers(limit):
                # Usage counts the page cache, which the kernel gives back.
                words = _words(limit.with_name("memory.stat"))
                counters = dict(zip(words[::2], words[1::2], strict=True))
                cached = int(counters.get("inactive_file", 0)) + int(counters.get("active_file", 0))
                free = min(free, numbers[0] - sum(_numbers(usage)) + cached)
    return free


def _groups(cgroup: Path) -> list[Path]:
    """This process's control group and those above it: each may set a limit."""
    own = next((word[4:] for word in _words(Path("/proc/self/cgroup")) if word.startswith("0::/")), "")
    return [cgroup / own, *(cgroup / parent for parent in Path(own).parents)]


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _words(path) if word.isdigit()]
