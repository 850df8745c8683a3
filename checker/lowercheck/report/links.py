"""Where the user's files are, as seen by whoever reads a report."""

import posixpath
from typing import NamedTuple
from urllib.parse import quote

from lowercheck.policy.phrases import at_line
from lowercheck.results import Located


class Links(NamedTuple):
    """Addresses for a comment. Without them it has no links."""

    blob_url: str | None = None  # https://HOST/OWNER/REPO/blob/COMMIT
    run_url: str | None = None

    def source(self, config: str, file: str | None, line: int | None) -> str | None:
        path = in_repository(config, file)
        if self.blob_url is None or path is None:
            return None
        return f"{self.blob_url.rstrip('/')}/{quote(path, errors='replace')}" + (f"#L{line}" if line else "")


def path_of(config: str, place: Located) -> str:
    """With its line, from wherever the path `config` starts."""
    return at_line(_beside(config, place.file or ""), place.line)


def _beside(config: str, file: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(config), file))


def in_repository(config: str, file: str | None) -> str | None:
    """The path from the repository's root, or None for a file outside it."""
    path = _beside(config, file) if file else "."
    return None if path.split("/")[0] in ("", ".", "..") else path
