"""Recording each pass, and crediting a change once: to the innermost pass that made it."""

import contextlib
import dataclasses
import inspect
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import torch
from torch.export import ExportedProgram, ExportGraphSignature
from torch.fx import GraphModule

from lowercheck.jobs import Entered, Ran
from lowercheck.results import PassRun, PassStage, Rewrite
from lowercheck.worker import crashes, graphs
from lowercheck.worker.compat.names import real_tensors
from lowercheck.worker.context import Context
from lowercheck.worker.observe import listing
from lowercheck.worker.observe.changes import Changes, compare
from lowercheck.worker.observe.snapshot import Op, Snapshot, Snapshotter

T = TypeVar("T")


@dataclass
class Revision:
    """A graph from the pass that made it until the next change."""

    made_by: str
    snapshot: Snapshot
    through: str  # the last pass that left it so
    owns_constants: bool = False
    by_user: bool = False  # a pass of the user's own made it


@dataclass(eq=False)
class Track:
    """One program on its way through the passes: a method, or a partition inside its backend."""

    program: ExportedProgram | None  # the latest that a hook has seen
    revisions: list[Revision] = field(default_factory=list)


@dataclass
class _Frame:
    name: str
    owner: object
    track: Track | None  # None for a pass over a branch
    cursor: Snapshot  # where its own work resumes
    changes: Changes = field(default_factory=Changes)
    diffs: list[str] = field(default_factory=list)
    inner_change: bool = False


class Recorder:
    def __init__(self, context: Context, *, keep_history: bool, diff_of: str | None) -> None:
        self.stage: PassStage = "edge"
        self.snapshotter = Snapshotter()
        self.has_seen_a_pass = False
        self.runs: list[PassRun] = []
        self.claims: dict[str, bool] = {}  # the team's passes that said "modified": whether any run was
        self._context, self._keep_history, self._diff_of = context, keep_history, diff_of
        self._frames: list[_Frame] = []
        self._paused = 0
        self._track: Track | None = None
        self._tracks: weakref.WeakKeyDictionary[GraphModule, Track | None] = weakref.WeakKeyDictionary()
        self._failures: list[tuple[BaseException, str]] = []

    def begin(self, subject: ExportedProgram | GraphModule, made_by: str) -> Track:
        """Follow a program or a graph module from here on."""
        module, program = _parts(subject)
        track = self._track = Track(program)
        self._follow(module, track)
        track.revisions.append(Revision(made_by, self.snapshotter.take(module, program), made_by))
        writes = any(graphs.mutates(op.target) for op in track.revisions[0].snapshot.ops)
        if writes and self._keep_history and self.stage == "quantize":  # constant folding runs the writes
            _copy_constants(track)
        return track

    def resume(self, program: ExportedProgram, track: Track) -> None:
        self._track, track.program = track, program
        self._follow(program.graph_module, track)

    def drop_track(self) -> None:
        """What the next pass gets need not be what the last one left."""
        self._track = None

    def stop(self) -> None:
        self._paused += 1

    @property
    def is_busy(self) -> bool:
        return bool(self._paused or self._frames) or self.stage == "backend"

    @contextlib.contextmanager
    def in_backend(self) -> Iterator[None]:
        outer = self.stage, self._track, self._frames
        self.stage, self._frames = "backend", []
        try:
            yield
        finally:
            self.stage, self._track, self._frames = outer

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For passes over graphs that are not the model's, such as patterns to match."""
        self._paused += 1
        try:
            yield
        finally:
            self._paused -= 1

    def failed_in(self, error: BaseException) -> str | None:
        causes = crashes.chain(error)
        return next((name for failure, name in self._failures if failure in causes), None)

    def observe(
        self,
        name: str,
        owner: object,
        subject: object,
        run: Callable[[], T],
        *,
        kind: Literal["pass", "pattern"] = "pass",
        program: ExportedProgram | None = None,
    ) -> T:
        """`run` applies the pass `owner` to `subject`, a program or a graph module."""
        outer = self._frames[-1] if self._frames else None
        module, given = _parts(subject)
        if self._paused or module is None or (outer and outer.owner is owner):
            return run()
        is_alone = self._track is None and not outer  # a script runs it, outside the entry points
        if is_alone and not self._tracks.get(module):
            self.stage = "edge"
            self.begin(subject, "torch.export")
        self.has_seen_a_pass = True
        track = self._tracks.get(module, self._track)
        if track:
            self._track, track.program = track, given or program or track.program
        team = self._is_users(owner)
        before = self._take(module, track, kind)
        joined = outer is not None and outer.track is track is not None
        if outer and joined:
            self._credit(outer, before)
        elif track:
            self._mark(track, f"the step before {name}", before)
        if team and track and self._keep_history:
            _copy_constants(track)
        frame = _Frame(name, owner, track, before)
        result, seconds = self._run(frame, run)

        after, signature, claimed = _outcome(result, subject)
        module, given = _parts(after)
        self._follow(module, track)
        if track:
            track.program = given or track.program
        if team and module:
            self.snapshotter.forget()
            module.code  # noqa: B018  (a graph that has no Python form fails here, as it does without shortcuts)
        self._credit(frame, self._take(module, track, kind, signature))
        if track and team and self._keep_history:
            _mark_as_users(track, name, before)
        if track:
            track.revisions[-1].through = name
        changed = bool(frame.changes)
        if outer:
            outer.inner_change |= changed or frame.inner_change
            if joined:
                outer.cursor = frame.cursor
            elif track is None and outer.track:
                outer.changes.subtract(frame.changes)  # it will see them again, in the branch
        if team and (claimed or changed):
            self.claims[name] = self.claims.get(name, False) or changed or frame.inner_change
        self._report(frame, kind, team, seconds)
        if is_alone:
            self.drop_track()
        return result

    def _run(self, frame: _Frame, run: Callable[[], T]) -> tuple[T, float]:
        self._frames.append(frame)
        self._context.send(Entered(self._context.stage, frame.name))
        began = time.perf_counter()
        try:
            return run(), time.perf_counter() - began
        except BaseException as error:
            self._failures.append((error, frame.name))
            raise
        finally:
            self._frames.pop()
            self._context.send(Entered(self._context.stage, self._frames[-1].name if self._frames else None))

    def _take(
        self,
        module: GraphModule,
        track: Track | None,
        kind: str,
        signature: ExportGraphSignature | None = None,
    ) -> Snapshot:
        snapshot = self.snapshotter.take(module, track and track.program, signature)
        # What a pattern replaces is removed only after the last pattern.
        return snapshot.live() if kind == "pattern" else snapshot

    def _follow(self, module: GraphModule, track: Track | None) -> None:
        top, *branches = graphs.graph_modules(module)
        self._tracks.update({top: track} | dict.fromkeys(branches))

    def _credit(self, frame: _Frame, now: Snapshot) -> None:
        if changes := compare(frame.cursor, now):
            frame.changes.add(changes)
            if self._diff_of and frame.name.lower() == self._diff_of.lower():
                frame.diffs.append(listing.diff(frame.cursor, now))
        if frame.track:
            self._mark(frame.track, frame.name, now)
        frame.cursor = now

    def _mark(self, track: Track, name: str, now: Snapshot) -> None:
        last = track.revisions[-1].snapshot
        if last is not now and (last.identity != now.identity or last.is_folded != now.is_folded):
            track.revisions.append(Revision(name, now, name))
            if not self._keep_history or self.stage == "emit":
                del track.revisions[:-1]

    def _is_users(self, owner: object) -> bool:
        try:
            file = inspect.getfile(owner if inspect.isfunction(owner) else type(owner))
        except (TypeError, OSError):
            return False
        return self._context.ownership.user_file(file) is not None

    def _report(self, frame: _Frame, kind: Literal["pass", "pattern"], team: bool, seconds: float) -> None:
        run = PassRun(name=frame.name, stage=self.stage, depth=len(self._frames), changed=bool(frame.changes))
        run.seconds, run.diff = round(seconds, 4), "\n...\n".join(frame.diffs) or None
        if run.changed:
            run.rewrite = Rewrite(
                name=frame.name,
                stage=self.stage,
                kind=kind,
                inside=self._frames[-1].name if self._frames else None,
                team=team,
                removed=dict(-frame.changes.net),
                added=dict(+frame.changes.net),
                changed=dict(+frame.changes.changed),
            )
        self.runs.append(run)
        self._context.send(Ran(run))


def _parts(subject: object) -> tuple[GraphModule | None, ExportedProgram | None]:
    if isinstance(subject, ExportedProgram):
        return subject.graph_module, subject
    return subject if isinstance(subject, GraphModule) else None, None


def _outcome(result: Any, subject: object) -> tuple[object, ExportGraphSignature | None, bool]:
    """What the pipeline carries on with, a new signature if one came apart from it, and the pass's claim."""
    if hasattr(result, "modified"):
        made = getattr(result, "exported_program", None) or (result.graph_module if result.modified else None)
        return _graph_or(made, subject), None, bool(result.modified)
    if isinstance(result, tuple) and result and isinstance(result[0], GraphModule):
        return result[0], result[1], False
    return _graph_or(result, subject), None, False


def _graph_or(made: object, subject: object) -> object:
    return made if isinstance(made, ExportedProgram | GraphModule) else subject


def _mark_as_users(track: Track, name: str, before: Snapshot) -> None:
    """Mark what a team's pass made. Where quantisation lives in metadata, it may have changed only that."""
    last = track.revisions[-1]
    if last.made_by != name and before.is_folded:
        track.revisions.append(Revision(name, last.snapshot, name))
    track.revisions[-1].by_user |= track.revisions[-1].made_by == name


def _copy_constants(track: Track) -> None:
    """Give the history its own constants, since a pass may edit the program's in place."""
    copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def owned(op: Op) -> Op:
        if op.kind != "constant" or not isinstance(op.target, torch.Tensor):
            return op
        if id(op.target) not in copies:
            with real_tensors():
                copies[id(op.target)] = (op.target, op.target.detach().clone())
        return dataclasses.replace(op, target=copies[id(op.target)][1])

    for revision in track.revisions:
        if not revision.owns_constants:
            revision.snapshot = Snapshot(
                [owned(op) for op in revision.snapshot.ops], revision.snapshot.labels
            )
            revision.owns_constants = True
