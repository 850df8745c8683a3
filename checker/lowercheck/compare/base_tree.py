"""A revision as a temporary folder, made without touching the user's work tree or index."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import yaml

from lowercheck.cache.store import Store
from lowercheck.compare.borrowing import Trees
from lowercheck.compare.checkout import check_out
from lowercheck.compare.git import GitError, commit_id, git_folders, repository_root
from lowercheck.errors import LowercheckError
from lowercheck.files import is_locked, locked
from lowercheck.isolation.guard import Guard
from lowercheck.isolation.mirror import Mirror, Use
from lowercheck.isolation.system_calls import watching
from lowercheck.jobs import Isolation

_PREFIX, _IN_USE = "lowercheck-base-", "in-use"
_ABANDONED_SECONDS = 24 * 3600  # for a checkout that has no lock to tell by
_MAX_TRIES = 6
_BLIND = (
    "the base's results are wrong if native code or a subprocess read a file that git does not hold: "
    "set TMPDIR to a disk that keeps access times"
)
T = TypeVar("T")


class BaseTree(NamedTuple):
    commit: str
    root: Path  # stands in for `work_tree`
    work_tree: Path
    config: Path  # under `root`; it does not exist if the base has none
    notes: list[str]  # where `root` is not true to the commit
    isolation: Isolation

    def used_unseen(self) -> set[str]:
        """Files that the base's code used before they were copied. What it made of them is worthless."""
        return Mirror(self.isolation.folder).used_unseen()

    def may_miss_reads(self) -> bool:
        return Mirror(self.isolation.folder).may_miss_reads()

    def store(self, folder: Path) -> Store:
        """The head's cache, which must not keep worthless facts."""
        return _BaseStore(folder, self)


class _BaseStore(Store):
    def __init__(self, folder: Path, tree: BaseTree) -> None:
        super().__init__(folder)
        self._tree = tree

    def write(self, name: str, value: object) -> None:
        if not (name.startswith("pairs/") and (self._tree.may_miss_reads() or self._tree.used_unseen())):
            super().write(name, value)


def in_base(config: Path, revision: str, work: Callable[[BaseTree], T], *, runs_commands: bool = False) -> T:
    """What `work` gives in a checkout. It starts again in a new one if it met a file that was not copied."""
    needed: set[str] = set()
    for _ in range(_MAX_TRIES):
        with base_tree(config, revision, needed, runs_commands) as tree:
            try:
                outcome = work(tree)
            except LowercheckError:
                if not tree.used_unseen():
                    raise
            if tree.may_miss_reads():
                tree.notes.append(_BLIND)
            if not (missed := tree.used_unseen()):
                return outcome
        needed |= missed
    raise LowercheckError(
        f"after {_MAX_TRIES} tries, its code still needed more files, such as {min(missed)}"
    )


@contextmanager
def base_tree(
    config: Path, revision: str, needed: Iterable[str] = (), runs_commands: bool = False
) -> Iterator[BaseTree]:
    """The repository that holds `config`, as it was at `revision`. The `needed` files are copied at once."""
    work_tree, commit = find_revision(config, revision)
    protected = (work_tree, *git_folders(work_tree))
    with _scratch() as scratch:
        isolation = Isolation(
            folder=str(scratch), protected=tuple(map(str, protected)), everywhere=runs_commands
        )
        guard = Guard(isolation)
        root = Path(guard.mirror.create(str(work_tree)))
        notes = check_out(Trees(work_tree, root, guard.mirror), commit)
        (scratch / ".git").write_text("git must not look further up, where the user's repository may be\n")
        guard.mirror.copy_now(needed)
        same = root / config.parent.resolve().relative_to(work_tree) / config.name
        spellings = (same, same.with_suffix(".yaml"), same.with_suffix(".yml"))
        found = next(filter(Path.is_file, spellings), same)
        _prepare_named_paths(guard.mirror, found)
        with watching(guard):
            yield BaseTree(commit, root, work_tree, found, notes, isolation)


def _prepare_named_paths(mirror: Mirror, config: Path) -> None:
    """lowercheck itself is not watched, and it checks that what a config names is there."""
    with suppress(OSError, ValueError, yaml.YAMLError):  # loading it says what is wrong
        for token in yaml.scan(Path(mirror.prepare(str(config), Use.READ)).read_bytes()):
            if isinstance(token, yaml.ScalarToken):
                mirror.prepare(str(config.parent / token.value.partition(":")[0]), Use.LOOK)


@contextmanager
def _scratch() -> Iterator[Path]:
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        draft = Path(name, "starting")
        draft.touch()
        with locked(draft) as held:
            if held:  # so whoever finds this name unlocked knows that the run has ended
                draft.rename(draft.with_name(_IN_USE))
            yield Path(name).resolve()


def _remove_abandoned() -> None:
    """The checkouts of runs that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is another user's, or another run is removing it
            if (folder / _IN_USE).exists():
                abandoned = not is_locked(folder / _IN_USE)
            else:
                abandoned = folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS
            if abandoned:
                shutil.rmtree(folder, ignore_errors=True)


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
