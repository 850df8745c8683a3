import os
import subprocess

import pytest
from msgspec.structs import replace
from tests.policy.builders import fact

from lowercheck.compare.pairs import compare
from lowercheck.config.load import load_plan
from lowercheck.policy.baseline import Baseline
from lowercheck.policy.verdicts import judge
from lowercheck.results import Report

FACTORY = "factory: 'a:build'"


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


def changes(base, head):
    names = [f"{one.model}/{one.target}" for one in head]
    return compare(
        Report(results=base), Report(results=head), label="", source="saved", registered=names
    ).changes


@pytest.fixture
def between(tmp_path):
    """Real configs on both sides, with the same facts."""

    def results(models):
        entries = "".join(f"  {name}: {{{keys}}}\n" for name, keys in models.items())
        (tmp_path / "lowercheck.yaml").write_text(f"targets: [vulkan]\nmodels:\n{entries}")
        loaded = load_plan(tmp_path / "lowercheck.yaml")
        judged_, _ = judge(loaded, [fact(model=name) for name in models], Baseline())
        return [replace(one, status="pass", findings=[]) for one in judged_]

    def phrases(base, head):
        sides = [results(side if isinstance(side, dict) else {"m": side}) for side in (base, head)]
        found = [change for change in changes(*sides) if change.kind != "dropped"]
        assert all((one.trend == "look") == bool(one.narrowed + one.newly_accepted) for one in found)
        return [phrase for change in found for phrase in change.narrowed + change.newly_accepted]

    return phrases
