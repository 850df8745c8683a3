"""Ending a process's descendants, for lowercheck and for a worker that outlives it."""

import contextlib

import psutil


def kill_descendants(process: psutil.Process) -> None:
    for _ in range(100):  # a child may fork while its siblings are killed
        alive = False
        with contextlib.suppress(psutil.Error):
            for child in process.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if child.status() != psutil.STATUS_ZOMBIE:
                        alive = True
                        child.kill()
        if not alive:
            return
