"""Results that one pair leaves for the others of its run, under a digest of all that they follow from."""

import contextlib
import pickle
import shutil
from pathlib import Path
from typing import Any

from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically
from lowercheck.worker.compat import shortcuts

_MAX_BYTES = 2**30
folder: Path | None = None  # in the run's private scratch folder


def find(key: str) -> Any:
    if folder and shortcuts.wanted():
        with contextlib.suppress(OSError):
            return pickle.loads((folder / key).read_bytes())
    return None


def leave(key: str, value: object) -> None:
    """Without room for it, the others work it out again."""
    if folder and shortcuts.wanted():
        content = pickle.dumps(value)
        with contextlib.suppress(OSError, LowercheckError):
            total = len(content) + sum(file.stat().st_size for file in folder.glob("*"))
            if total <= min(_MAX_BYTES, shutil.disk_usage(folder.parent).free // 4):
                write_atomically(folder / key, content)
