"""Progress on standard error: live on a terminal, and a plain line for each pair elsewhere."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lowercheck.config.plan import Pair
from lowercheck.policy.phrases import one_line
from lowercheck.report.text import without_commands
from lowercheck.results import Result

if TYPE_CHECKING:
    import rich.progress


def tell(message: str) -> None:
    """A standard error that cannot be written must not cost the verdict."""
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr)


class Progress:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live: rich.progress.Progress | None = None
        self._began: dict[str, float] = {}
        self._done = self._total = 0

    def begin(self, pairs: Sequence[Pair]) -> None:
        self._done, self._total = 0, len(pairs)
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from rich import console, progress  # only now: a cached run has no progress to show

            self._live = progress.Progress(
                progress.SpinnerColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._task = self._live.add_task("building", total=len(pairs))
            self._live.start()

    def started(self, pair: Pair) -> None:
        with self._lock:
            self._began[pair.name] = time.monotonic()
            self._refresh()

    def finished(self, pair: Pair, result: Result, failure: str | None) -> None:
        with self._lock:
            self._done += 1
            began = self._began.pop(pair.name, None)
            self._refresh()
            took = f" ({time.monotonic() - began:.1f} s)" if began else ""
            name = pair.model if pair.source.command else pair.name
            line = f"[{self._done}/{self._total}] {name}: {_outcome(result)}{took}"
            if failure:
                line += f"; it fails: {without_commands(one_line(failure))}"
            if not self._live:
                tell(line)
            elif failure:
                self._live.console.out(line, highlight=False)

    def end(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _refresh(self) -> None:
        if self._live:
            doing = f"lowering {', '.join(self._began)}" if self._began else "building"
            self._live.update(self._task, completed=self._done, description=doing)


def _outcome(result: Result) -> str:
    if result.error:
        return "did not lower"
    return "same program as before" if result.cached else "lowered"
