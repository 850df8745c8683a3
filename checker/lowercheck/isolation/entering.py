"""What a worker does before it runs any of a base's code."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from lowercheck.isolation import python_calls, system_calls
from lowercheck.isolation.guard import Guard
from lowercheck.jobs import Project


def isolate(project: Project, unobserved: Callable[[], AbstractContextManager[None]]) -> None:
    """It holds for the calling thread, and for the threads, forks and programs that it starts.

    The cache takes no note of what is read under `unobserved`.
    """
    if not project.isolation:
        return
    with unobserved():
        os.environ["PWD"] = project.folder
        watched = system_calls.be_watched(project.isolation.folder)
    if not watched:
        python_calls.watch(Guard(project.isolation), project.root, unobserved)
