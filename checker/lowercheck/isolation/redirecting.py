"""Sending what a base's command writes to an absolute path into the mirror, where it replaces nothing."""

import builtins
import functools
import io
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

from lowercheck.intercepting import UNAUDITED, replace_function
from lowercheck.isolation.guard import WRITING_FLAGS
from lowercheck.isolation.mirror import Mirror

# By the positions of their paths.
_CHANGING: dict[str, tuple[int, ...]] = dict.fromkeys(
    ("remove", "unlink", "rmdir", "truncate", "chmod", "utime"), (0,)
)
_CHANGING |= dict.fromkeys(("rename", "replace", "link"), (0, 1)) | {"symlink": (1,)}
_LOOKING = (*UNAUDITED, "listdir", "scandir", "chdir")


class Redirection:
    def __init__(self, mirror: Mirror, own: tuple[str, ...], caches: tuple[str, ...]) -> None:
        """Paths that begin with `own` stay as they are. So do those in `caches`, but for a program's."""
        self._mirror, self._own, self._caches = mirror, own, caches
        self._moved: tuple[str, ...] = ()

    def install(self) -> None:
        def by_mode(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
            return not set(args[1] if len(args) > 1 else kwargs.get("mode", "r")).isdisjoint("wax+")

        def by_flags(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
            return bool((args[1] if len(args) > 1 else kwargs.get("flags", 0)) & WRITING_FLAGS)

        for owner in (builtins, io):
            self.wrap(owner, "open", (0,), by_mode)
        self.wrap(os, "open", (0,), by_flags)
        self.wrap(os, "mkdir", (0,), lambda args, _: not (args and os.path.isdir(args[0])))
        self.wrap(shutil, "rmtree", (0,))  # it works through descriptors
        for name, positions in _CHANGING.items():
            self.wrap(os, name, positions)
        for name in _LOOKING:
            self.wrap(os, name, (0,), lambda *_: False)

    def wrap(
        self,
        owner: object,
        name: str,
        positions: tuple[int, ...],
        changes: Callable[..., bool] = lambda *_: True,
    ) -> None:
        stock = getattr(owner, name)

        def redirected(*args: Any, **kwargs: Any) -> Any:
            if not _is_called_by_mirror() and not any(
                kwargs[key] for key in kwargs if key.endswith("dir_fd")
            ):
                move = functools.partial(self._path, changes=changes(args, kwargs))
                args = tuple(move(arg) if at in positions else arg for at, arg in enumerate(args))
                kwargs |= {
                    key: move(kwargs[key]) for key in ("file", "f", "filename", "path") if key in kwargs
                }
            return stock(*args, **kwargs)

        replace_function(owner, name, redirected)

    def _path(self, given: object, *, changes: bool) -> object:
        if not isinstance(given, str | os.PathLike):
            return given
        path = os.path.join(os.path.abspath(os.fsdecode(given)), "")
        is_cached = path.startswith(self._caches) and not path[:-1].endswith((".pte", ".ptd"))
        if is_cached or path.startswith(self._own) or "__pycache__" in path:
            return given
        if not path.startswith(self._moved):
            if not changes:
                return given
            self._moved += (path,)
        return self._mirror.image(path)


def _is_called_by_mirror() -> bool:
    """It must reach the originals, to copy them."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") != Mirror.__module__:
        frame = frame.f_back if frame.f_globals.get("__name__") != "__main__" else None
    return frame is not None
