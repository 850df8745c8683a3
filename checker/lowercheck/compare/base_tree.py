"""A revision as a temporary folder, made without touching the user's work tree or index."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lowercheck.compare.borrowing import Trees
from lowercheck.compare.checkout import check_out
from lowercheck.compare.git import GitError, commit_id, repository_root
from lowercheck.errors import LowercheckError


class BaseTree(NamedTuple):
    commit: str
    root: Path  # stands in for `work_tree`
    work_tree: Path
    config: Path  # under `root`; it does not exist if the base has none
    notes: list[str]  # where `root` is not true to the commit


@contextmanager
def base_tree(config: Path, revision: str) -> Iterator[BaseTree]:
    """The repository that holds `config`, as it was at `revision`."""
    work_tree, commit = find_revision(config, revision)
    with tempfile.TemporaryDirectory(prefix="lowercheck-base-", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch).resolve() / work_tree.name  # a repository may be imported by its folder's name
        root.mkdir(exist_ok=True)
        notes = check_out(Trees(work_tree, root), commit)
        same = root / config.parent.resolve().relative_to(work_tree) / config.name
        spellings = (same, same.with_suffix(".yaml"), same.with_suffix(".yml"))
        yield BaseTree(commit, root, work_tree, next(filter(Path.is_file, spellings), same), notes)


def find_revision(config: Path, revision: str) -> tuple[Path, str]:
    """The work tree that holds `config`, and the id of the commit that `revision` names there."""
    work_tree = repository_root(config)
    if work_tree is None:
        raise LowercheckError(f"the base {revision!r} is not a file, and {config} is not in a git repository")
    try:
        return work_tree, commit_id(work_tree, revision)
    except GitError as error:
        raise LowercheckError(
            f"the base {revision!r} is neither a file nor a commit of {work_tree} ({error}); "
            "in a shallow clone, fetch it first"
        ) from error
