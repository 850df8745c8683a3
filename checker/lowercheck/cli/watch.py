"""`--watch`: check again whenever something that the last check read has changed."""

import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

import click

from lowercheck import api
from lowercheck.cache.dependencies import UNKNOWABLE, Lookup
from lowercheck.config.plan import Pair, Plan
from lowercheck.config.select import select
from lowercheck.errors import LowercheckError
from lowercheck.jobs import Layer, Project
from lowercheck.run.engine import Engine

# Variables, installed files, and what the system rewrites all the time.
_NOT_WATCHED = re.compile(r"variable|checkout|unknown|outline|output|program|\w+:(\$|/proc/|/sys/)")
_POLL_SECONDS = 0.05
_RESTLESS_STREAK = 3  # checks in a row during which a file may change, before the model is taken to write it


def watch_forever(
    engine: Engine, config: Path, request: api.Request, load: Callable[[], Plan], check: Callable[[], int]
) -> NoReturn:
    watched = Watched(config)
    while True:
        watched.begin()
        plan, engine.touched, selected = None, {}, list[Pair]()
        try:
            plan = load()
            watched.add(
                f"file:{name}" for name in (plan.baseline, plan.template, *_named_files(plan)) if name
            )
            selected = list(select(plan, request.models, request.targets, request.shard).pairs)
            check()
        except (LowercheckError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            click.echo(f"error: {error}", err=True)
        for name in watched.end(engine.touched):
            click.echo(f"{name} changes during every check. Only a change from now on counts.", err=True)
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
        if plan and selected:
            engine.warm(selected, api.project_for(plan))
        while not watched.changed() and (plan or not _loads(load)):
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS / 2)  # an editor may save in two steps


class Watched:
    """All that any check has read, with the values from the start of the last one.

    Nothing is dropped, since a check that is cut short, by a time-out say, does not tell what it read.
    """

    def __init__(self, config: Path) -> None:
        self._config = f"file:{config}"
        self._project = Project(folder=str(config.parent), root=str(config.parent), python_path=())
        self._seen: Layer = {self._config: UNKNOWABLE}
        self._streaks: dict[str, int] = {}

    def begin(self) -> None:
        self._seen = self._values(self._seen)

    def add(self, keys: Iterable[str]) -> None:
        self._seen |= self._values(key for key in keys if key not in self._seen)

    def end(self, touched: Layer) -> list[str]:
        """Returns the names of the files that the check itself seems to change."""
        files = {key: value for key, value in touched.items() if not _NOT_WATCHED.match(key)}
        # The earliest value wins, since one model may have read a file before a save and another after it.
        self._seen = {key: value for key, value in files.items() if value != UNKNOWABLE} | self._seen
        self.add(files)
        self._streaks = {
            key: self._streaks.get(key, 0) + 1
            for key in self.changed()
            if key != self._config and not key.endswith(".py")
        }
        restless = [key for key, streak in self._streaks.items() if streak >= _RESTLESS_STREAK]
        self._seen |= self._values(restless)
        return sorted({key.partition(":")[2] for key in restless})

    def changed(self) -> list[str]:
        return [key for key, value in self._values(self._seen).items() if value != self._seen[key]]

    def _values(self, keys: Iterable[str]) -> Layer:
        lookup = Lookup(self._project, {})
        return {key: lookup.value(key) for key in keys}


def _loads(load: Callable[[], Plan]) -> bool:
    """A config can be mended without a save, by making a file that it names."""
    try:
        load()
    except (LowercheckError, OSError):
        time.sleep(_POLL_SECONDS * 5)
        return False
    return True


def _named_files(plan: Plan) -> list[str]:
    """They stand in for what a worker read, if it dies before it can say."""
    names = set[str]()
    for pair in plan.pairs:
        names.update(word for word in pair.source.command if word.endswith(".py"))
        for reference in filter(
            None, (pair.source.factory, pair.source.class_, pair.source.file, *pair.pipeline.passes)
        ):
            where = reference.partition(":")[0]
            names.add(where if where.endswith((".py", ".pt2")) else where.replace(".", "/") + ".py")
    return sorted(names)
