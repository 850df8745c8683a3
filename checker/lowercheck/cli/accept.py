"""`lowercheck accept`: record today's leftovers as the baseline."""

from pathlib import Path

import click

from lowercheck import api
from lowercheck.cli.options import lowering_options
from lowercheck.cli.output import from_here
from lowercheck.cli.progress import Progress
from lowercheck.config.load import find_config, load_plan
from lowercheck.config.select import select
from lowercheck.files import locked
from lowercheck.policy.baseline import read_baseline
from lowercheck.policy.baseline_writing import write_baseline
from lowercheck.policy.phrases import pair_name
from lowercheck.policy.programs import with_targets
from lowercheck.policy.recording import updated
from lowercheck.policy.verdicts import judge
from lowercheck.run.engine import Engine


@click.command("accept")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@lowering_options
def command(
    models: tuple[str, ...], config: Path | None, targets: tuple[str, ...], jobs: int | None, no_cache: bool
) -> int:
    """Record today's leftovers and partitions, so that only new ones fail."""
    plan = load_plan(find_config(config))
    pairs = select(plan, models, targets).pairs
    assert plan.baseline
    read_baseline(plan.baseline)  # a damaged one is refused before the wait
    with Engine(jobs=jobs, use_cache=not no_cache, progress=Progress()) as engine:
        facts = with_targets(engine.facts(plan, pairs, api.project_for(plan)), targets)
    with locked(plan.path):
        old = read_baseline(plan.baseline)  # another run may have written it meanwhile
        baseline, messages = updated(old, plan, facts)
        if baseline != old:
            write_baseline(plan.baseline, baseline)
    for message in messages:
        click.echo(message)
    name = from_here(plan.baseline)
    click.echo(f"Wrote {name}. Commit it." if baseline != old else f"Nothing to change in {name}.")
    failing = [pair_name(one) for one in judge(plan, facts, baseline)[0] if one.status != "pass"]
    if failing:
        click.echo(f"Still failing: {', '.join(failing)}. Run `lowercheck` to see why.")
    return 1 if failing else 0
