"""The hook, under real git and real pre-commit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from tests.github.repository import CLEAN, CONFIG, LEFTOVER_LINE, WITH_LEFTOVER, Repository, own_environment

MANIFEST = Path(__file__).parents[1] / ".pre-commit-hooks.yaml"
MANUAL = MANIFEST.parent / "docs/hook.md"


@pytest.fixture
def project(tmp_path):
    """A repository with a clean model, in which the manual's hook has just been installed."""
    hooks = Repository(tmp_path / "hooks")
    revision = hooks.commit({MANIFEST.name: MANIFEST.read_text()})
    settings = yaml.safe_load(MANUAL.read_text().split("```")[1].removeprefix("yaml"))
    settings["repos"][0] |= {"repo": str(hooks.path), "rev": revision}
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


def test_a_merge_commit_is_checked(project):
    other = project.commit({"lowercheck.yaml": CONFIG + "    alow: []\n"}, onto="main")
    merge = run(project, "git", "merge", "--no-ff", "--message=merge", other)
    assert merge.returncode == 1
    assert "alow" in merge.stdout


@pytest.mark.parametrize("hook", ["lowercheck", "lowercheck-isolated"])
def test_one_word_skips_either_hook(project, hook):
    settings = project.path / ".pre-commit-config.yaml"
    text = settings.read_text().replace("id: lowercheck", f"id: {hook}")
    project.write({settings.name: text, "lowercheck.yaml": "broken"})
    skipped = run(project, "env", "SKIP=lowercheck", "git", "commit", "--all", "--message=skip")
    assert (skipped.returncode, "Skipped" in skipped.stdout) == (0, True)


def test_the_isolated_hook_differs_only_in_its_environment():
    own, isolated = yaml.safe_load(MANIFEST.read_text())
    different = {key for key in own | isolated if own.get(key) != isolated[key]}
    assert different == {"id", "alias", "description", "language"}
    assert isolated["language"] == "python"
