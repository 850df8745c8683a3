"""What a base needs and git does not hold: ignored files, LFS content and the targets of links."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from lowercheck.compare.git import git_fields

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\b")
_LFS_POINTER_BYTES = 1024  # the format's own limit
# Bytecode is the head's code, and the base's own must not be written into the work tree.
_NEVER_BORROWED = ("__pycache__", ".lowercheck_cache", ".git")


class Trees(NamedTuple):
    """Two absolute folders. The functions here take paths relative to both."""

    work_tree: Path
    base: Path


def borrow_ignored(trees: Trees, folder: Path) -> None:
    query = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in git_fields(trees.work_tree / folder, *query):
        _borrow(trees, folder / name)


def _borrow(trees: Trees, path: Path) -> None:
    """The commit's own files win. Weights can be large, so all but Python files are links."""
    source, destination = trees.work_tree / path, trees.base / path
    if path.suffix == ".pyc" or any(part in _NEVER_BORROWED for part in path.parts):
        return
    if any(above.is_symlink() or above.is_file() for above in (trees.base / up for up in path.parents)):
        return
    if destination.is_symlink() or destination.exists():
        if source.is_dir() and not source.is_symlink():
            for child in source.iterdir():
                _borrow(trees, path / child.name)
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        destination.symlink_to(_link_target(trees, path, source.readlink()))
    elif source.suffix == ".py" and source.is_file():  # its resolved `__file__` must not lead to the head
        destination.write_bytes(source.read_bytes())
    else:
        destination.symlink_to(source, target_is_directory=source.is_dir())


def repoint_link(trees: Trees, path: Path) -> None:
    link = trees.base / path
    if link.is_symlink():  # with core.symlinks off it is a text file, as it is in the work tree
        target = _link_target(trees, path, link.readlink())
        link.unlink()
        link.symlink_to(target)


def _link_target(trees: Trees, path: Path, target: Path) -> Path:
    """A link into the work tree leads to the base's file, and a link out of it to where it did."""
    absolute = Path(os.path.normpath((trees.work_tree / path).parent / target))
    if absolute.is_relative_to(trees.work_tree):
        return trees.base / absolute.relative_to(trees.work_tree)
    return absolute


def resolve_lfs_pointer(trees: Trees, path: Path, store: Path) -> str | None:
    """If `path` is a pointer, link it to its content. Returns a note when that is another version's."""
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
    pointer.symlink_to(content)
    return note


def _lfs_object_id(path: Path) -> str | None:
    if path.stat().st_size >= _LFS_POINTER_BYTES:
        return None
    pointer = _LFS_POINTER.match(path.read_bytes())
    return pointer[1].decode() if pointer else None
