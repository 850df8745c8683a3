import hashlib
import shutil
import subprocess
import sys
import tempfile

import pytest

from lowercheck.compare.base_tree import base_tree
from lowercheck.errors import LowercheckError
from lowercheck.isolation.guard import Guard
from lowercheck.isolation.mirror import Use


def read(tree, name):
    """As the base's code would."""
    Guard(tree.isolation).before(str(tree.root / name), Use.READ)
    return (tree.root / name).read_text()


def files_in(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_gives_the_commit_and_changes_nothing(repo, monkeypatch):
    repo.git("config", "core.splitIndex", "true")
    base = repo.commit({"a/lowercheck.yml": "old", "a/é x.py": "old", ".gitattributes": "*.py export-ignore"})
    repo.git("mv", "a/lowercheck.yml", "a/lowercheck.yaml")
    repo.write(
        {"a/é x.py": "edited", "untracked.py": "", ".git/hooks/post-index-change": "#!/bin/sh\nexit 1"}
    )
    pending = shutil.copy(repo.root / ".git/index", repo.root / ".git/index.lock")
    monkeypatch.setenv("GIT_INDEX_FILE", str(pending))  # as in a hook under `git commit -a`
    before = files_in(repo.root)

    with base_tree(repo.root / "a/lowercheck.yaml", "main") as tree:
        assert (tree.commit, tree.work_tree, tree.notes) == (base, repo.root, [])
        assert tree.config == tree.root / "a/lowercheck.yml"
        assert files_in(tree.root).keys() == {"a/lowercheck.yml", "a/é x.py", ".gitattributes"}
        assert (tree.root / "a/é x.py").read_text() == "old"
    assert not tree.root.exists()
    assert files_in(repo.root) == before


@pytest.mark.parametrize("revision", ["nope", "--output=x", "", "HEAD:a.txt"])
def test_an_unknown_revision(repo, revision):
    repo.commit({"a.txt": ""})
    with (
        pytest.raises(LowercheckError, match="neither a file nor a commit"),
        base_tree(repo.config, revision),
    ):
        pass


def test_outside_a_repository(tmp_path):
    with (
        pytest.raises(LowercheckError, match="not in a git repository"),
        base_tree(tmp_path / "c.yaml", "HEAD"),
    ):
        pass


def test_a_sparse_linked_work_tree_gets_every_file(repo, tmp_path):
    repo.commit({"a/x": "1", "b/y": "2"})
    linked = tmp_path / "linked"
    repo.git("worktree", "add", "--detach", linked)
    repo.git("-C", linked, "sparse-checkout", "set", "--sparse-index", "a")
    with base_tree(linked / "lowercheck.yaml", "HEAD") as tree:
        assert files_in(tree.root) == {"a/x": b"1", "b/y": b"2"}


def test_ignored_files_come_from_the_work_tree_unless_the_commit_has_them(repo):
    base = repo.commit({"data/once tracked.pt": "old", "pkg/m.py": ""})
    repo.git("rm", "-r", "--cached", "data")
    repo.commit({".gitignore": "*.pt\n*.pyc\nweights/\n_version.py\n", "data/once tracked.pt": "new"})
    ignored = {"data/new.pt": "1", "weights/a/b.bin": "2", "pkg/_version.py": "3", "untracked/w.pt": "4"}
    repo.write(ignored | {"untracked/m.py": "", "pkg/__pycache__/m.pyc": ""})
    before = files_in(repo.root)

    with base_tree(repo.config, base) as tree:
        assert {name: read(tree, name) for name in ignored} == ignored
        assert (tree.root / "data/once tracked.pt").read_text() == "old"
        assert (tree.root / "pkg/_version.py").resolve().is_relative_to(tree.root)
        assert not (tree.root / "pkg/__pycache__").exists()
        assert not (tree.root / "untracked/m.py").exists()
    assert files_in(repo.root) == before


def test_links_lead_to_the_base_or_out_of_the_repository(repo, tmp_path):
    (tmp_path / "outside.pt").write_text("weights")
    (repo.root / "out").symlink_to("../outside.pt")
    (repo.root / "tracked").symlink_to("src")
    (repo.root / "ignored").symlink_to(repo.root / "src")
    base = repo.commit({"src/m.py": "old", ".gitignore": "ignored"})
    repo.commit({"src/m.py": "new"})
    with base_tree(repo.config, base) as tree:
        texts = [read(tree, name) for name in ("out", "tracked/m.py", "ignored/m.py")]
        assert texts == ["weights", "old", "old"]


def test_nothing_is_written_through_a_link_that_the_base_has(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo.root / "data").symlink_to(tmp_path / "outside")
    base = repo.commit({".gitignore": "*.pt"})
    (repo.root / "data").unlink()
    repo.commit({"data/README": "", "data/w.pt": ""})
    with base_tree(repo.config, base):
        assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(
    ("current", "stored", "expected", "notes"),
    [("old", False, "old", 0), ("new", True, "old", 0), ("new", False, "new", 1)],
)
def test_lfs_content(repo, current, stored, expected, notes):
    oid = hashlib.sha256(b"old").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 3\n"
    repo.commit({"w.pt": pointer, ".gitattributes": "*.pt filter=lfs"})
    repo.git("config", "filter.lfs.process", "false")  # the base must not run it
    repo.git("config", "filter.lfs.required", "true")
    repo.write(
        {"w.pt": current} | ({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "old"} if stored else {})
    )
    with base_tree(repo.config, "HEAD") as tree:
        assert (read(tree, "w.pt"), len(tree.notes)) == (expected, notes)
        before = files_in(repo.root)
        (tree.root / "w.pt").write_text("trained again")
    assert files_in(repo.root) == before


def test_only_the_checkouts_of_ended_runs_are_removed(repo, tmp_path, monkeypatch):
    repo.commit({"a": ""})
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    killed = f"with base_tree(Path({str(repo.config)!r}), 'HEAD'): os.kill(os.getpid(), 9)"
    imports = "import os; from pathlib import Path; from lowercheck.compare.base_tree import base_tree"
    subprocess.run([sys.executable, "-c", f"{imports}\n{killed}"])
    (left,) = temporary.iterdir()
    with base_tree(repo.config, "HEAD") as running, base_tree(repo.config, "HEAD"):
        assert (left.exists(), running.root.exists()) == (False, True)
    assert not list(temporary.iterdir())


@pytest.fixture
def bumped(repo, new_repo):
    """`repo` with a submodule, itself with one, that the last commit moved forward."""
    inner, library = new_repo("inner"), new_repo("library")
    inner.commit({"i.py": "inner"})
    library.git("submodule", "add", inner.root.as_uri(), "inner")
    library.commit({"m.py": "old", ".gitignore": "*.pt"})
    repo.git("submodule", "add", "--name", "first name", library.root.as_uri(), "third party/lib")
    repo.git("submodule", "update", "--init", "--recursive")
    repo.commit()
    library.commit({"m.py": "new"})
    repo.git("-C", "third party/lib", "pull")
    repo.commit()
    return repo


def library_at_base(repo, revision="HEAD~"):
    with base_tree(repo.config, revision) as tree:
        Guard(tree.isolation).before(str(tree.root / "third party/lib/w.pt"), Use.READ)
        return files_in(tree.root / "third party/lib"), tree.notes


def test_submodules_are_at_the_commits_of_the_base(bumped):
    bumped.write({"third party/lib/w.pt": "weights"})
    before = files_in(bumped.root)
    files, notes = library_at_base(bumped)
    assert (files["m.py"], files["inner/i.py"], files["w.pt"], notes) == (b"old", b"inner", b"weights", [])
    assert files_in(bumped.root) == before


def test_a_submodule_that_the_change_removed(bumped):
    bumped.git("rm", "third party/lib")
    bumped.commit()
    files, notes = library_at_base(bumped, "HEAD~2")
    assert (files["m.py"], files["inner/i.py"], notes) == (b"old", b"inner", [])
    shutil.rmtree(bumped.root / ".git/modules")
    files, (note,) = library_at_base(bumped, "HEAD~2")
    assert not files and "lacks its submodule third party/lib" in note


def test_a_shallow_submodule_is_fetched_or_else_noted(bumped, new_repo, tmp_path):
    clone = new_repo("clone", "clone", "--recurse-submodules", "--shallow-submodules", bumped.root.as_uri())
    (tmp_path / "library").rename(tmp_path / "away")
    files, (note,) = library_at_base(clone)
    assert files["m.py"] == b"new" and "not compared" in note
    (tmp_path / "away").rename(tmp_path / "library")
    files, notes = library_at_base(clone)
    assert (files["m.py"], notes) == (b"old", [])


def test_a_submodule_that_is_not_checked_out_stays_empty(bumped, new_repo):
    assert library_at_base(new_repo("clone", "clone", bumped.root.as_uri())) == ({}, [])
