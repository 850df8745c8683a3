"""`lowercheck explain`: one model in depth."""

import sys
from pathlib import Path

import click

from lowercheck.cli.options import lowering_options
from lowercheck.cli.output import from_here, wants_color
from lowercheck.cli.progress import Progress, tell
from lowercheck.config.commands import split
from lowercheck.config.load import command_plan, find_config, load_plan
from lowercheck.config.plan import Pair
from lowercheck.config.select import select
from lowercheck.explain.explanation import Explainer
from lowercheck.explain.terminal import render
from lowercheck.report.document import render_json
from lowercheck.results import SCHEMA, Result
from lowercheck.run.capacity import cores
from lowercheck.run.engine import Engine


class _FirstProgress(Progress):
    """A line for each pair as it is. The lowerings after those announce themselves."""

    quiet = False

    def finished(self, pair: Pair, result: Result, failure: str | None) -> None:
        if not self.quiet:
            super().finished(pair, result, failure)


@click.command("explain")
@click.argument("model", required=False)
@click.option(
    "--command", "line", metavar="TEXT", help="In place of a model: a command that no config names."
)
@lowering_options
@click.option("--pass", "pass_", metavar="NAME", help="Show how this pass or pattern changed the graph.")
@click.option("--all-passes", is_flag=True, help="Give every run of a pass its own line.")
@click.option(
    "--repro",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a small script here that shows the crash or the mismatch.",
)
@click.option("--with-weights", is_flag=True, help="Let the reproducer hold your weights and inputs.")
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.IntRange(min=0, max=86_400),
    default=300,
    show_default=True,
    help="For trying fixes, or for shrinking, on each target.",
)
@click.option(
    "--format", type=click.Choice(["text", "json"], case_sensitive=False), default="text", help="The format."
)
def command(
    model: str | None,
    line: str | None,
    config: Path | None,
    targets: tuple[str, ...],
    jobs: int | None,
    no_cache: bool,
    pass_: str | None,
    all_passes: bool,
    repro: Path | None,
    with_weights: bool,
    time_limit: int,
    format: str,
) -> int:
    """List one model's passes, and look for fixes by lowering it again. No file of yours is edited."""
    if with_weights and repro is None:
        raise click.UsageError("--with-weights needs --repro DIR")
    if (model is None) == (line is None) or (line and config):
        raise click.UsageError("give either a MODEL of the config, or --command")
    plan = load_plan(find_config(config)) if line is None else command_plan(split(line), Path.cwd())
    pairs = select(plan, [] if model is None else [model], targets).pairs
    progress = _FirstProgress()
    with Engine(jobs=jobs, use_cache=not no_cache, progress=progress, reused=True) as engine:
        explainer = Explainer(engine, plan, pairs, tell, targets)
        progress.quiet = True
        if pass_ is not None:
            explainer.diff_pass(pass_)
        if repro is not None:
            explainer.reproduce(repro, weights=with_weights, seconds=time_limit)
        if pass_ is None and repro is None:
            explainer.find_fixes(time_limit, jobs or cores())
    found = explainer.explanations
    if format == "json":
        sys.stdout.write(render_json({"schema": SCHEMA, "explanations": found}))
    else:
        sys.stdout.write(
            render(found, config=from_here(plan.path), color=wants_color(), all_passes=all_passes)
        )
    return 0 if all(each.result.status == "pass" for each in found) else 1
