"""Fetching the results that another run uploaded. A stranger may have written every byte."""

import io
import zipfile
import zlib
from datetime import datetime

from msgspec import Struct

from lowercheck.errors import LowercheckError
from lowercheck.github.client import Client

RESULTS_FILE = "results.json"
MAX_BYTES = 64 << 20  # for the archive, and again for the results in it


class _Artifact(Struct):
    id: int
    name: str
    expired: bool = False
    created_at: datetime | None = None


class _Listing(Struct):
    artifacts: list[_Artifact]


def download_results(client: Client, repository: str, run_id: int, name: str) -> bytes:
    actions = f"/repos/{repository}/actions"
    # Each attempt of a run can leave one, and ids are not given out in order.
    found = [
        (artifact.created_at.timestamp() if artifact.created_at else 0, artifact.id)
        for page in client.pages(f"{actions}/runs/{run_id}/artifacts", _Listing, name=name)
        for artifact in page.artifacts
        if artifact.name == name and not artifact.expired
    ]
    if not found:
        raise LowercheckError(f"the run has no artifact named {name}")
    return _read_results(client.download(f"{actions}/artifacts/{max(found)[1]}/zip", MAX_BYTES))


def _read_results(archive: bytes) -> bytes:
    """Nothing is unpacked, so the archive's paths and links never reach the disk."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            entry = files.getinfo(RESULTS_FILE)
            # zipfile does not bound what bzip2 and LZMA expand to.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise LowercheckError("the artifact is not compressed as GitHub does it")
            with files.open(entry) as file:
                content = file.read(MAX_BYTES + 1)
    except KeyError as error:
        raise LowercheckError("the artifact holds no results") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise LowercheckError("the artifact is not a readable zip file") from error
    if len(content) > MAX_BYTES:
        raise LowercheckError(f"the results are larger than {MAX_BYTES:,} bytes")
    return content
