import subprocess
import textwrap

import pytest

from lowercheck.adopt.discovery import discover
from lowercheck.adopt.project import Project


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """Writes files into a new repository, which is the current folder."""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(textwrap.dedent(text).encode())
        return tmp_path

    return write


@pytest.fixture
def found(repo):
    return lambda files: {one.build.reference: one for one in discover(Project(repo(files)))}
