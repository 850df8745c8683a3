"""The hook, under real git and real pre-commit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from tests.github.repository import CLEAN, CONFIG, LEFTOVER_LINE, WITH_LEFTOVER, Repository, own_environment

MANIFEST = Path(__file__).parents[1] / ".pre-commit-hooks.yaml"


@pytest.fixture
def project(tmp_path):
    """A repository with a clean model, in which the hook has just been installed."""
    hooks = Repository(tmp_path / "hooks")
    revision = hooks.commit({MANIFEST.name: MANIFEST.read_text()})
    hook = {"id": "lowercheck", "verbose": True}
    settings = {"repos": [{"repo": str(hooks.path), "rev": revision, "hooks": [hook]}]}
    project = Repository(tmp_path / "my projéct")
    files = {"lowercheck.yaml": CONFIG, "ranker.py": CLEAN, ".pre-commit-config.yaml": yaml.dump(settings)}
    project.commit(files | {f"data/{number}.txt": "" for number in range(20)})
    assert run(project, "pre-commit", "install").returncode == 0
    return project


def run(project, *command):
    environment = own_environment() | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PRE_COMMIT_HOME": str(project.path.parent / "pre-commit"),
    }
    done = subprocess.run(
        command,
        cwd=project.path,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout)  # pytest shows it on failure
    return done


def test_a_new_leftover_blocks_the_commit_until_it_is_accepted(project):
    before = project.git("rev-parse", "HEAD")
    project.write({"ranker.py": WITH_LEFTOVER} | {f"data/{number}.txt": "new" for number in range(20)})
    project.git("add", "--all")
    staged = project.git("write-tree")
    project.write({"ranker.py": CLEAN})  # a fix that is not staged does not count

    blocked = run(project, "git", "commit", "--message=rank")
    assert blocked.returncode == 1
    assert "aten.topk.default" in blocked.stdout
    assert blocked.stdout.count(f"ranker.py:{LEFTOVER_LINE}") == 1, "one check, however many files"
    assert (project.git("rev-parse", "HEAD"), project.git("write-tree")) == (before, staged)
    assert (project.path / "ranker.py").read_text() == CLEAN

    project.git("checkout", "ranker.py")
    assert run(project, "lowercheck", "accept").returncode == 0
    (baseline,) = project.git("ls-files", "--others", "--exclude-standard").splitlines()
    project.git("add", baseline)
    project.write({"data/0.txt": "only --all stages this"})
    assert run(project, "git", "commit", "--all", "--message=rank").returncode == 0
    assert project.git("status", "--short") == ""
    assert project.git("show", "HEAD:data/0.txt") == "only --all stages this"

    project.git("rm", baseline)
    deletion = run(project, "git", "commit", "--message=only a deletion")
    assert deletion.returncode == 1
    assert "aten.topk.default" in deletion.stdout


def test_the_isolated_hook_differs_only_in_its_environment():
    own, isolated = yaml.safe_load(MANIFEST.read_text())
    assert {key for key in own | isolated if own[key] != isolated[key]} == {"id", "description", "language"}
    assert isolated["language"] == "python"
