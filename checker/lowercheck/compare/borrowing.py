"""What a base needs and git does not hold: ignored files, LFS content and the targets of links."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from lowercheck.compare.git import git_fields
from lowercheck.files import HOUSEKEEPING
from lowercheck.isolation.mirror import Mirror

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\b")
_LFS_POINTER_BYTES = 1024  # the format's own limit


class Trees(NamedTuple):
    """Two absolute folders. The functions here take paths relative to both."""

    work_tree: Path
    base: Path  # the work tree's image
    mirror: Mirror


def borrow_ignored(trees: Trees, folder: Path) -> None:
    query = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # Where git names a folder and its files too, the folder's stand-in covers them.
    lent: set[Path] = set()
    for name in sorted(git_fields(trees.work_tree / folder, *query)):
        _borrow(trees, folder / name, lent)


def _borrow(trees: Trees, path: Path, lent: set[Path]) -> None:
    """The commit's own files win."""
    source, destination = trees.work_tree / path, trees.base / path
    if path.suffix == ".pyc" or any(part in HOUSEKEEPING for part in path.parts):
        return
    if any(
        up in lent or (trees.base / up).is_symlink() or (trees.base / up).is_file() for up in path.parents
    ):
        return
    if not os.path.lexists(destination):
        destination.parent.mkdir(parents=True, exist_ok=True)
        trees.mirror.lend(str(source), str(destination))
        lent.add(path)
    elif source.is_dir() and not source.is_symlink() and path not in lent:
        for child in source.iterdir():
            _borrow(trees, path / child.name, lent)


def repoint_link(trees: Trees, path: Path) -> None:
    link = trees.base / path
    if link.is_symlink():  # with core.symlinks off it is a text file, as it is in the work tree
        target = trees.mirror.link_target(str(trees.work_tree / path), str(link.readlink()))
        link.unlink()
        link.symlink_to(target)


def resolve_lfs_pointer(trees: Trees, path: Path, store: Path) -> str | None:
    """If `path` is a pointer, lend it its content. Returns a note when that is another version's."""
    pointer, current = trees.base / path, trees.work_tree / path
    object_id = _lfs_object_id(pointer)
    if object_id is None:
        return None
    content = store / object_id[:2] / object_id[2:4] / object_id
    note = None
    if not content.is_file():
        if not current.is_file() or _lfs_object_id(current):
            return None  # loading it says that it is a pointer
        content = current
        with current.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != object_id:
                note = f"the base uses the current {path.as_posix()}: this clone lacks the base's version"
    pointer.unlink()
    trees.mirror.lend(str(content.resolve()), str(pointer))
    return note


def _lfs_object_id(path: Path) -> str | None:
    if path.stat().st_size >= _LFS_POINTER_BYTES:
        return None
    pointer = _LFS_POINTER.match(path.read_bytes())
    return pointer[1].decode() if pointer else None
