"""The one decision behind every call that a base's code makes with a path."""

import errno
import os

from lowercheck.isolation.mirror import Mirror, Use
from lowercheck.jobs import Isolation

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
REMOVE = Use.CHANGE | Use.DISCARD | Use.NAME
CREATE = Use.CHANGE | Use.NAME
EDIT = Use.CHANGE | Use.READ
MOVE = EDIT | Use.NAME


class Guard:
    def __init__(self, isolation: Isolation) -> None:
        self.mirror = Mirror(isolation.folder)
        # The innermost decides: the temporary folder may be inside the work tree, or the reverse.
        places = {os.path.dirname(isolation.folder): True, isolation.folder: True}
        places |= dict.fromkeys(isolation.protected, False)
        self._only = disposable_paths(isolation) if isolation.everywhere else ("",)
        self._writable = sorted(((os.path.join(path, ""), ok) for path, ok in places.items()), reverse=True)

    def before(self, path: str, use: Use) -> None:
        """Get an absolute path ready, or raise the error that the call must fail with."""
        if Use.CHANGE not in use and not self.mirror.holds(path):
            return
        real = os.path.join(self.mirror.prepare(path, use), "")
        is_writable = next((ok for top, ok in self._writable if real.startswith(top)), True)
        if Use.CHANGE in use and not (
            is_writable and (real.startswith(self._only) or path.startswith(self._only))
        ):
            raise OSError(errno.EROFS, "the base's code may not change your files", path)


def disposable_paths(isolation: Isolation) -> tuple[str, ...]:
    """How the paths of devices, caches and lowercheck's own temporary folders begin."""
    named = map(os.environ.get, ("XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "TORCHINDUCTOR_CACHE_DIR"))
    folders = filter(None, ("/dev", "/proc", os.path.expanduser("~/.cache"), *named))
    own = os.path.join(os.path.dirname(isolation.folder), "lowercheck-")
    return own, *(os.path.join(form(folder), "") for folder in folders for form in (str, os.path.realpath))


def use_of_open(flags: int) -> Use:
    if flags & getattr(os, "O_PATH", 0):
        return Use.LOOK
    if flags & os.O_EXCL:
        return CREATE
    if flags & os.O_TRUNC:
        return Use.CHANGE | Use.DISCARD
    return EDIT if flags & WRITING_FLAGS else Use.READ
