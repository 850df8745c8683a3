import zipfile

import pytest
from tests.github.server import REPOSITORY, zipped

from lowercheck.errors import LowercheckError
from lowercheck.github import artifacts


def download(client):
    return artifacts.download_results(client, REPOSITORY, 100, "wanted")


def test_the_latest_upload_of_that_run_and_name_is_read(github, client):
    for run, name, content in (
        (100, "wanted", "1"),
        (100, "wanted", "2"),
        (100, "other", "3"),
        (9, "wanted", "4"),
    ):
        github.add_artifact(run, name, zipped({"results.json": content}))
    assert download(client) == b"2"


def test_the_newest_attempt_need_not_have_the_highest_id(github, client):
    for minute in ("20", "10"):
        archive = zipped({"results.json": minute})
        github.add_artifact(100, "wanted", archive, created_at=f"2026-01-01T00:{minute}:00Z")
    assert download(client) == b"20"


def test_the_storage_host_does_not_get_the_token(github, client):
    github.add_artifact(100, "wanted", zipped({"results.json": "{}"}))
    download(client)
    assert [request.headers["Authorization"] for request in github.storage.requests] == [None]


def test_an_expired_artifact_is_missing(github, client):
    github.add_artifact(100, "wanted", zipped({"results.json": "{}"}), expired=True)
    with pytest.raises(LowercheckError, match="no artifact named wanted"):
        download(client)


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (b"not a zip", "not a readable zip"),
        (zipped({"results.json": "{}"})[:-30], "not a readable zip"),
        (zipped({"../results.json": "{}"}), "holds no results"),
        (zipped({"results.json": "{}"}, zipfile.ZIP_BZIP2), "not compressed as GitHub does"),
        (zipped({"results.json": " " * 5000}), "results are larger than 1,000 bytes"),
        (zipped({"padding": " " * 5000}, zipfile.ZIP_STORED), "download is larger than 1,000 bytes"),
    ],
    ids=["text", "cut short", "outside", "bzip2", "expands", "large"],
)
def test_a_bad_artifact_is_refused(github, client, monkeypatch, archive, message):
    monkeypatch.setattr(artifacts, "MAX_BYTES", 1000)
    github.add_artifact(100, "wanted", archive)
    with pytest.raises(LowercheckError, match=message):
        download(client)
