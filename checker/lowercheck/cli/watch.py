"""`--watch`: check again whenever something that the last check read has changed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from lowercheck import api
from lowercheck.config.load import load_plan
from lowercheck.config.plan import Plan
from lowercheck.dependencies import UNKNOWABLE, Observer
from lowercheck.errors import LowercheckError
from lowercheck.jobs import Layer, Project
from lowercheck.run.digests import Digests
from lowercheck.run.engine import Engine
from lowercheck.run.store import Store, cache_folder

_POLL_SECONDS = 0.05


def watch_forever(engine: Engine, config: Path, check: Callable[[], int]) -> NoReturn:
    digests = Digests(Store(cache_folder(config.parent)), str(config.parent))
    project = Project(folder=str(config.parent), root=str(config.parent), python_path=())

    def values(keys: list[str]) -> Layer:
        observer = Observer(project, {}, digests)
        return {key: observer.value(key) for key in keys}

    while True:
        watched, plan = values([f"file:{config}"]), None
        try:
            plan = load_plan(config)
            watched |= values([f"file:{path}" for path in (plan.baseline, plan.template) if path])
            check()
        except LowercheckError as error:
            click.echo(f"error: {error}", err=True)
        # A worker that died has not said what it read, so the files that the config names stand in.
        watched = (
            values([f"file:{name}" for name in _named_files(plan)]) | watched | _of_the_user(engine.touched)
        )
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
        if plan:
            engine.warm(plan.pairs, api.project_for(plan))
        while values(list(watched)) == watched:
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS / 2)  # an editor may save in two steps


def _of_the_user(layer: Layer) -> Layer:
    return {
        key: value
        for key, value in layer.items()
        if value != UNKNOWABLE
        and not key.startswith("variable")
        and not key.partition(":")[2].startswith("$")
    }


def _named_files(plan: Plan | None) -> list[str]:
    names = set()
    for pair in plan.pairs if plan else ():
        for reference in filter(
            None, (pair.source.factory, pair.source.class_, pair.source.file, *pair.pipeline.passes)
        ):
            where = reference.partition(":")[0]
            names.add(where if where.endswith((".py", ".pt2")) else where.replace(".", "/") + ".py")
    return sorted(names)
