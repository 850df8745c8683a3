"""Sparing a worker the page faults of memory that it returns to the system and at once asks for again."""

import contextlib
import ctypes
import platform
from collections.abc import Callable, Iterator

# glibc's settings, each with its value meanwhile and afterwards.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_SETTINGS = [(_M_TRIM_THRESHOLD, 2**30, 2**17), (_M_MMAP_MAX, 0, 2**16)]


@contextlib.contextmanager
def reused() -> Iterator[None]:
    """glibc maps each large tensor anew, which costs as much as most arithmetic on it."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting, meanwhile, _ in _SETTINGS:
        libc.mallopt(setting, meanwhile)
    try:
        yield
    finally:
        for setting, _, afterwards in _SETTINGS:
            libc.mallopt(setting, afterwards)
        give_back()


def give_back() -> None:
    """Memory that was freed in the middle of the heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def with_room_for_frames(work: Callable[[], None]) -> None:
    """CPython keeps frames in 16 KiB chunks, and maps and unmaps one whenever a call crosses an edge.

    A frame of 1 MiB gets a chunk of 2 MiB, and the calls below it fit in the rest.
    """
    work()


with_room_for_frames.__code__ = with_room_for_frames.__code__.replace(co_stacksize=2**17)
