"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import secrets
from pathlib import Path

from lowercheck.errors import LowercheckError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, through a symbolic link if it is one, creating its folder."""
    try:
        if path.exists() and not path.is_file():  # /dev/stdout and pipes cannot be replaced
            path.write_bytes(content)
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".lowercheck-{secrets.token_hex(6)}.tmp")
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
