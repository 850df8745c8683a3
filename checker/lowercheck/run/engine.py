"""Facts for pairs: from the cache where it holds, and from workers otherwise."""

import contextlib
import linecache
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from msgspec.structs import replace

from lowercheck.cache.dependencies import Lookup
from lowercheck.cache.entries import Cache
from lowercheck.cache.environment import Installation, worker_variables
from lowercheck.cache.relocate import located
from lowercheck.cache.store import Store, cache_folder
from lowercheck.config.plan import Pair, Plan
from lowercheck.errors import SetupError
from lowercheck.jobs import Extras, Layer, Project, Warm
from lowercheck.masking import Secrets
from lowercheck.results import Result
from lowercheck.worker.compat.releases import check_releases

if TYPE_CHECKING:
    from lowercheck.run.pool import Pool


class Progress(Protocol):
    """Told about pairs that need a worker, from any thread."""

    def begin(self, pairs: Sequence[Pair]) -> None: ...
    def started(self, pair: Pair) -> None: ...
    def finished(self, pair: Pair, result: Result, failure: str | None) -> None: ...
    def end(self) -> None: ...


class Engine:
    """Use it in a `with` block. It keeps its warm worker from one call of `facts` to the next."""

    def __init__(
        self,
        *,
        jobs: int | None = None,
        use_cache: bool = True,
        progress: Progress | None = None,
        reused: bool = False,
    ) -> None:
        self._jobs, self._use_cache, self._progress, self._reused = jobs, use_cache, progress, reused
        self._pool: Pool | None = None
        self._pool_key: tuple[Project, str] | None = None
        self.versions: dict[str, str] = {}
        self.notes: list[str] = []
        self.touched: Layer = {}  # what the last facts rest on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def facts(
        self,
        plan: Plan,
        pairs: Sequence[Pair],
        project: Project,
        *,
        extras: Extras | None = None,
        with_passes: bool = False,
        store: Store | None = None,
        failure_of: Callable[[Result], str | None] = lambda result: None,
    ) -> list[Result]:
        """One result for each pair, or for each program of a command, in order, without verdicts.

        `failure_of` lets the progress say why a pair fails while others are still being lowered.
        """
        extras, self.touched = extras or Extras(), {}
        installation = Installation()
        self.versions = installation.versions()
        self.notes = check_releases(self.versions)
        stamp = installation.stamp(project)
        store = store or Store(cache_folder(plan.root))
        caching = self._use_cache and extras == Extras()
        cache = (
            Cache(store, project, stamp, with_passes=with_passes, needs_programs=bool(plan.command))
            if caching
            else None
        )
        found = {id(pair): known for pair in pairs if cache and (known := cache.unchanged(pair))}
        try:
            if missing := [pair for pair in pairs if id(pair) not in found]:
                found |= self._lower(missing, project, stamp, store, cache, extras, failure_of)
        finally:
            if cache:
                self.touched |= cache.consulted
                cache.close()
            store.prune()
        if store.problem:
            self.notes.append(f"The cache and logs were not saved: {store.problem}")
        linecache.clearcache()
        secrets = Secrets(os.environ)
        for pair in pairs:
            for result in found[id(pair)]:
                _complete(result, pair, plan, store, secrets, with_passes)
                if extras.emit and result.pte_sha256 is None:  # an earlier one must not pass for today's
                    Path(extras.emit, replace(pair, target=result.target).file_name).unlink(missing_ok=True)
        return [result for pair in pairs for result in found[id(pair)]]

    def _lower(
        self,
        pairs: list[Pair],
        project: Project,
        stamp: str,
        store: Store,
        cache: Cache | None,
        extras: Extras,
        failure_of: Callable[[Result], str | None],
    ) -> dict[int, list[Result]]:
        # A cached run is spared these imports.
        from lowercheck.run import capacity, commands, lowerings
        from lowercheck.run.pool import can_fork
        from lowercheck.run.schedule import Schedule
        from lowercheck.run.session import Session

        found: dict[int, list[Result]] = {}
        progress = self._progress

        def finished(pair: Pair, *results: Result) -> None:
            found[id(pair)] = list(results)
            if progress:
                is_last = len(found) == len(pairs)  # then the report follows at once
                progress.finished(pair, results[-1], None if is_last else failure_of(results[-1]))

        started = progress.started if progress else lambda pair: None
        pool, forking = self._pool_for(project, stamp), can_fork() and (self._reused or len(pairs) > 1)
        pool.forget_shared()
        session = Session(project, pool, store, cache, extras, started, finished, forking)
        scripts = commands.jobs(session, [pair for pair in pairs if pair.source.command])
        builds = lowerings.jobs(session, [pair for pair in pairs if not pair.source.command])
        most = self._jobs or capacity.cores()
        if progress:
            progress.begin(pairs)
        try:
            Schedule(scripts + builds).run(most if scripts else min(most, len(pairs)), session.abort)
        finally:
            self.touched |= session.touched
            if progress:
                progress.end()
        return found

    def warm(self, pairs: Sequence[Pair], project: Project) -> None:
        """Get a worker ready for these pairs, ahead of the edit that will need it."""
        from lowercheck.run.process import Died

        backends = sorted(
            {partitioner.backend for pair in pairs for partitioner in pair.pipeline.partitioners}
        )
        with contextlib.suppress(Died, SetupError, OSError):  # the check that needs it will say why
            pool = self._pool_for(project, Installation().stamp(project))
            pool.warm(Warm(backends=backends, sources=[pair.source for pair in pairs]))

    def _pool_for(self, project: Project, stamp: str) -> "Pool":
        from lowercheck.run.pool import Pool

        if self._pool:
            lookup = Lookup(project, worker_variables())
            current = self._pool_key == (project, stamp) and self._pool.is_current(lookup)
            if not current:
                self.__exit__()
        self._pool, self._pool_key = self._pool or Pool(project), (project, stamp)
        return self._pool


def project_of(plan: Plan, root: Path | None, work_tree: Path | None = None) -> Project:
    return Project(
        folder=str(plan.root),
        root=str(root or plan.root),
        python_path=plan.python_path,
        work_tree=str(work_tree) if work_tree else None,
    )


def _complete(
    result: Result, pair: Pair, plan: Plan, store: Store, secrets: Secrets, with_passes: bool
) -> None:
    """Add what must never come from the cache, because it changes while the facts hold."""
    for item in located(result):
        if item.file is None:
            if not plan.command:
                item.file, item.line = plan.path.name, pair.line or None
        elif item.line:
            code = linecache.getline(str(plan.root / item.file), item.line)
            item.code = secrets.mask(code).rstrip()[:500] or None
    for part in (result.error, result.program):
        if part and part.log:
            log = store.folder / part.log
            nearby = log.is_relative_to(Path.cwd())
            part.log = (os.path.relpath(log) if nearby else str(log)) if log.exists() else None
    if not with_passes:
        result.passes, result.candidate_edits = [], []
