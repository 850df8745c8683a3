"""Writing one commit's files into an empty folder, with those of its submodules."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lowercheck.compare.borrowing import Trees, borrow_ignored, repoint_link, resolve_lfs_pointer
from lowercheck.compare.git import GitError, find_commit, git, git_fields, git_folders

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    # These would leave files out, or leave state about the throwaway index in the user's repository.
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    # Pointers stay pointers, so nothing is downloaded and git-lfs need not be installed.
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.required=false",
)
_SYMLINK, _SUBMODULE = "120000", "160000"
_FETCH_SECONDS = 120


class _Entry(NamedTuple):
    mode: str
    object_id: str
    name: str


def check_out(trees: Trees, commit: str, folder: Path = Path()) -> list[str]:
    """Fill the base's `folder` from the repository at the work tree's. Returns notes on what is inexact."""
    own, shared = git_folders(trees.work_tree / folder)
    notes = list(_write_commit(trees, own, shared, commit, folder))
    borrow_ignored(trees, folder)
    return notes


def _write_commit(trees: Trees, git_dir: Path, shared: Path, commit: str, folder: Path) -> Iterator[str]:
    """In a linked work tree, `shared` is the main one's git directory."""
    for entry in _write_files(trees, git_dir, commit, trees.base / folder):
        if entry.mode == _SUBMODULE:
            yield from _write_submodule(trees, git_dir, folder, entry)
        elif entry.mode == _SYMLINK:
            repoint_link(trees, folder / entry.name)
        elif note := resolve_lfs_pointer(trees, folder / entry.name, shared / "lfs" / "objects"):
            yield note


def _write_files(trees: Trees, git_dir: Path, commit: str, destination: Path) -> list[_Entry]:
    """Through an index of its own. `git worktree add` would register itself and run the user's hooks."""
    options = [part for setting in _SETTINGS for part in ("-c", setting)]
    options += [f"--git-dir={git_dir}", f"--work-tree={destination}"]
    with tempfile.TemporaryDirectory(dir=trees.mirror.folder) as scratch:
        index = Path(scratch, "index")
        git(destination, *options, "read-tree", commit, index=index)
        git(destination, *options, "checkout-index", "--all", "--force", index=index)
        listing = git_fields(destination, *options, "ls-files", "-z", "--stage", index=index)
    lines = (line.partition("\t") for line in listing)
    return [_Entry(details.split()[0], details.split()[1], name) for details, _, name in lines]


def _write_submodule(trees: Trees, parent: Path, folder: Path, entry: _Entry) -> Iterator[str]:
    path, commit = folder / entry.name, entry.object_id
    here = trees.work_tree / path
    if (here / ".git").exists():
        if not find_commit(here, commit) and not _fetched(here, commit):
            yield (
                f"the base's commit {commit[:10]} of the submodule {path.as_posix()} could not be fetched, "
                "so the base uses the current one and changes in the submodule are not compared"
            )
            commit = "HEAD"
        yield from check_out(trees, commit, path)
        return
    # git keeps the history of a submodule that the change removed or moved.
    kept = parent / f"modules/{_submodule_name(trees.base / folder, entry.name)}"
    try:
        yield from _write_commit(trees, kept, kept, commit, path)
    except GitError:
        if not here.is_dir() or any(here.iterdir()):  # otherwise it is just as empty at the head
            yield f"the base lacks its submodule {path.as_posix()}, as this clone has no copy of it"


def _submodule_name(folder: Path, path: str) -> str:
    with suppress(GitError):
        query = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        for setting in git_fields(folder, *query):
            key, _, value = setting.partition("\n")
            if value == path and ".." not in key:
                return key.removeprefix("submodule.").removesuffix(".path")
    return path


def _fetched(submodule: Path, commit: str) -> bool:
    """CI checks submodules out with no history, so a change that moves one leaves its old commit behind."""
    with suppress(GitError):
        # With a depth, a full clone would become shallow.
        depth = ["--depth=1"] if git(submodule, "rev-parse", "--is-shallow-repository") == "true" else []
        options = ["--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", *depth]
        git(submodule, "fetch", *options, "origin", commit, timeout=_FETCH_SECONDS)
    return find_commit(submodule, commit) is not None
