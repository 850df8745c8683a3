"""Writing files so that a reader sees the old content or the new, never a part."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from lowercheck.errors import LowercheckError

# No model's data: the cache overlooks these folders, and a base gets none. Bytecode is the head's code.
HOUSEKEEPING = ("__pycache__", ".lowercheck_cache", ".git")
_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Other runs wait meanwhile. Gives False on Windows, which has no such lock."""
    with path.open("rb") as file:
        held = False
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # nor have some network disks
                fcntl.flock(file, fcntl.LOCK_EX)
                held = True
        yield held


def is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, through a symbolic link if it is one, creating its folder."""
    try:
        # A pipe cannot be replaced, and a descriptor's name may lead to a log that has other writers.
        if (path.exists() and not path.is_file()) or path.as_posix().startswith(_DESCRIPTORS):
            with path.open("ab") as file:
                file.write(content)
            return
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".lowercheck-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if real.exists():
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LowercheckError(f"cannot write {path}: {error.strerror}") from error
