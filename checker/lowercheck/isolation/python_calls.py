"""Where system calls cannot be watched, showing the guard what Python itself does with paths."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from lowercheck.intercepting import UNAUDITED, call_first
from lowercheck.isolation.guard import CREATE, EDIT, MOVE, REMOVE, Guard, use_of_open
from lowercheck.isolation.mirror import Use

# For each audit event: where a path is, where its folder's descriptor is, and the use.
_EVENTS: dict[str, list[tuple[int, int | None, Use]]] = {
    "os.listdir": [(0, None, Use.READ)],
    "os.scandir": [(0, None, Use.READ)],
    "os.chdir": [(0, None, Use.READ)],
    "os.mkdir": [(0, 2, CREATE)],
    "os.remove": [(0, 1, REMOVE)],
    "os.rmdir": [(0, 1, REMOVE)],
    "os.rename": [(0, 2, MOVE), (1, 3, REMOVE)],
    "os.link": [(0, 2, EDIT), (1, 3, CREATE)],
    "os.symlink": [(1, 2, CREATE)],
    "os.truncate": [(0, None, EDIT)],
    "os.chmod": [(0, 2, EDIT)],
    "os.utime": [(0, 3, EDIT)],
    "ctypes.dlopen": [(0, None, Use.READ)],
}
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")


def watch(guard: Guard, root: str, unobserved: Callable[[], AbstractContextManager[None]]) -> None:
    state = threading.local()

    def is_watching() -> bool:
        return not getattr(state, "busy", False)

    @contextmanager
    def unwatched() -> Iterator[None]:
        state.busy = True
        try:
            with unobserved():
                yield
        finally:
            state.busy = False

    def before(path: object, use: Use) -> None:
        if isinstance(path, str | bytes | os.PathLike) and "\0" not in (text := os.fsdecode(path)):
            with unwatched():
                guard.before(text if os.path.isabs(text) else os.path.join(os.getcwd(), text), use)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_watching():
            return
        if event == "open":
            before(arguments[0], use_of_open(arguments[2]))
        elif event in _STARTS_A_PROGRAM:
            with unwatched():
                guard.mirror.list_ahead(os.path.dirname(root))
        for path, folder, use in _EVENTS.get(event, ()):
            if folder is None or arguments[folder] in (None, -1):
                before("." if arguments[path] is None else arguments[path], use)

    def looked(*args: object, dir_fd: int | None = None, **_: object) -> None:
        if args and dir_fd is None:
            before(args[0], Use.LOOK)

    with unwatched():
        guard.mirror.expect_unseen_reads()
        guard.mirror.list_ahead(root)
    sys.addaudithook(audit)
    # The import system calls the native module's functions, not those of `os`.
    for module in (os, sys.modules[os.name]):
        for name in UNAUDITED:
            call_first(module, name, looked, when=is_watching)
