"""A folder of JSON files that is bounded, safe under two runs at once, and ignored by git.

A file that is damaged or cannot be read is absent. One that cannot be written is left out.
"""

import contextlib
import os
import time
from pathlib import Path
from typing import TypeVar

import msgspec

from lowercheck.cache.digests import digest
from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically

MAX_BYTES = 256 * 2**20
# Only these are ever pruned, whatever else the folder holds.
_SECTIONS = ("pairs", "facts", "layers", "digests", "logs")
T = TypeVar("T")


class _Sealed(msgspec.Struct):
    digest: str
    body: msgspec.Raw


def cache_folder(config_folder: Path) -> Path:
    folder = os.environ.get("LOWERCHECK_CACHE_DIR") or config_folder / ".lowercheck_cache"
    return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 (Path's raises for an unknown user)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem: str | None = None
        self._written = False

    def read(self, name: str, kind: type[T]) -> T | None:
        path = self.folder / f"{name}.json"
        try:
            sealed = msgspec.json.decode(path.read_bytes(), type=_Sealed)
            if digest(bytes(sealed.body)) != sealed.digest:
                return None
            value = msgspec.json.decode(sealed.body, type=kind)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # what is in use is pruned last
        return value

    def write(self, name: str, value: object) -> None:
        body = msgspec.json.encode(value)
        self.write_bytes(f"{name}.json", msgspec.json.encode(_Sealed(digest(body), msgspec.Raw(body))))

    def write_bytes(self, name: str, content: bytes) -> Path | None:
        try:
            # In each section, since the folder itself may hold the user's files too.
            if not (ignore := (self.folder / name).with_name(".gitignore")).exists():
                write_atomically(ignore, b"*\n")
            write_atomically(self.folder / name, content)
        except (LowercheckError, OSError) as error:
            self.problem = self.problem or str(error)
            return None
        self._written = True
        return self.folder / name

    def prune(self, limit: int = MAX_BYTES) -> None:
        if not self._written:
            return
        files = []
        for section in _SECTIONS:
            for path in self.folder.glob(f"{section}/*"):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    if not path.match(".lowercheck-*.tmp"):
                        files.append((status.st_mtime, status.st_size, path))
                    elif status.st_mtime < time.time() - 3600:  # the draft of a run that was killed
                        path.unlink()
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > limit and len(path.stem) == len(digest(b"")):
                with contextlib.suppress(OSError):
                    path.unlink()
