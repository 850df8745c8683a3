import os
import subprocess

import pytest


class Repo:
    def __init__(self, root):
        self.root = root
        self.config = root / "lowercheck.yaml"

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def new_repo(tmp_path, monkeypatch):
    """Makes real repositories, untouched by the git settings of whoever runs the tests."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    settings = tmp_path / "gitconfig"
    settings.write_text(
        "[user]\nname = test\nemail = test@example.invalid\n"
        '[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def make(name, *command):
        repo = Repo(tmp_path.resolve() / name)
        repo.root.mkdir()
        repo.git(*(command or ["init"]), ".")
        return repo

    return make


@pytest.fixture
def repo(new_repo):
    return new_repo("my répo")
