"""`lowercheck check`: the main job."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lowercheck import api
from lowercheck.cli.main import COMMANDS
from lowercheck.cli.options import fail_on_option, lowering_options, output_options, together
from lowercheck.cli.output import write_report
from lowercheck.cli.progress import Progress
from lowercheck.config.load import find_config, load_plan
from lowercheck.config.plan import Plan
from lowercheck.results import FailOn
from lowercheck.run.engine import Engine


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected I/N, with I from 1 to N, as in 2/4")
    return int(match[1]), int(match[2])


check_options = together(
    lowering_options,
    output_options,
    click.option(
        "--base", metavar="REV|FILE", help="Compare with a git revision, or with saved JSON results."
    ),
    fail_on_option,
    click.option(
        "--emit", type=click.Path(file_okay=False, path_type=Path), help="Write MODEL.TARGET.pte files here."
    ),
    click.option("--shard", metavar="I/N", callback=_shard, help="Check only part I of N."),
    click.option("--all-passes", is_flag=True, help="List every pass, those that changed nothing too."),
    click.option("--watch", is_flag=True, help="Check again whenever a file that matters is saved."),
)


@click.command("check")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@check_options
def command(models: tuple[str, ...], config: Path | None, **options: Any) -> int:
    """Lower the registered models, and report leftovers, wrong numbers and rewrites."""
    path = find_config(config)
    if (late := next((name for name in models if name in COMMANDS), None)) and not any(
        pair.model == late for pair in load_plan(path).pairs
    ):
        raise click.UsageError(f"a command goes before its options: lowercheck {late} ...")
    return check_plan(path, lambda: load_plan(path), models, **options)


def check_plan(
    path: Path,
    load: Callable[[], Plan],
    models: tuple[str, ...],
    targets: tuple[str, ...],
    jobs: int | None,
    no_cache: bool,
    format: str,
    output: Path | None,
    verbose: bool,
    base: str | None,
    fail_on: FailOn,
    emit: Path | None,
    shard: tuple[int, int] | None,
    all_passes: bool,
    watch: bool,
) -> int:
    if watch and base:
        raise click.UsageError("--watch and --base cannot be combined")
    request = api.Request(models, targets, shard, base, emit, all_passes or format == "html", fail_on)
    with Engine(jobs=jobs, use_cache=not no_cache, progress=Progress(), reused=watch) as engine:

        def once() -> int:
            plan = load()
            report = api.run(engine, plan, request)
            write_report(
                report,
                format=format,
                output=output,
                verbose=verbose or all_passes,
                template=plan.template,
                config=path,
            )
            return 0 if report.passed else 1

        if not watch:
            return once()
        from lowercheck.cli.watch import watch_forever

        return watch_forever(engine, path, request, load, once)
