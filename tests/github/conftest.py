import json
import os

import pytest
from tests.github import wheels
from tests.github.server import REPOSITORY, TOKEN, GitHub

from lowercheck.github.client import Client


@pytest.fixture(autouse=True)
def github(monkeypatch):
    """Every test here talks to a local server, even when the suite itself runs in GitHub Actions."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "RUNNER_", "ACTIONS_", "LOWERCHECK_")):
            monkeypatch.delenv(name)
    with GitHub() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.api_url)
        monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(github, waits):
    return Client(github.api_url, TOKEN, sleep=waits.append)


@pytest.fixture
def in_workflow(monkeypatch, tmp_path):
    """Call it to give this process the variables of a workflow's step."""

    def enter(name, payload, run=100):
        (tmp_path / "event.json").write_text(json.dumps(payload))
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
        monkeypatch.setenv("GITHUB_RUN_ID", str(run))

    return enter


@pytest.fixture(scope="session")
def wheelhouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    wheels.fill(folder)
    return folder
