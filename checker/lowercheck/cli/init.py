"""`lowercheck init`: write a first config."""

import os
import shlex
import sys
from pathlib import Path

import click

from lowercheck.adopt.writing import write_config, write_hook, write_schema, write_workflow
from lowercheck.backends import BACKENDS, TARGETS
from lowercheck.config.load import CONFIG_NAMES, absolute, config_in
from lowercheck.config.names import folded, unknown
from lowercheck.config.yaml_file import shown
from lowercheck.errors import LowercheckError

_DEFAULTS = [name for name, target in TARGETS.items() if target.is_default]


def _runs_on_this_python(target: str) -> bool:
    tools = BACKENDS[TARGETS[target].partitioner.backend].tools
    return not tools or sys.version_info[:2] <= tools.newest_python


@click.command("init")
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    default=Path(),
    help="The file to write, or its folder. Models are searched for in that folder and below.",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME",
    help=f"A built-in target. Default: {', '.join(_DEFAULTS)}.",
)
@click.option("--workflow", is_flag=True, help="Also write a GitHub workflow.")
@click.option("--hook", is_flag=True, help="Also add a pre-commit hook.")
@click.option("--schema", is_flag=True, help="Also write the config's JSON Schema, for editors.")
def command(config: Path, targets: tuple[str, ...], workflow: bool, hook: bool, schema: bool) -> int:
    """Write a first config with the likely models.

    It reads your Python files without running them, and overwrites nothing.
    """
    for target in targets:
        if folded(target) not in TARGETS:
            raise LowercheckError(unknown("target", target, TARGETS))
    config = absolute(config)
    if config.is_dir():
        config = config_in(config) or config / CONFIG_NAMES[0]
    elif config.suffix not in (".yaml", ".yml"):
        raise LowercheckError(f"{shown(config)} is neither a folder nor the name of a .yaml file")
    extras = [
        step
        for step, asked in ((write_schema, schema), (write_workflow, workflow), (write_hook, hook))
        if asked
    ]

    is_new = not os.path.lexists(config)
    if is_new:
        chosen = list(dict.fromkeys(map(folded, targets))) or list(filter(_runs_on_this_python, _DEFAULTS))
        click.echo("\n".join(write_config(config, chosen, schema)))
    elif extras:
        click.echo(f"Kept {shown(config)}, which already exists.")
    else:
        raise LowercheckError(f"{shown(config)} already exists, and init overwrites nothing")
    for step in extras:
        click.echo("\n".join(step(config)))
    if is_new:
        option = "" if shown(config) in CONFIG_NAMES else f" --config {shlex.quote(shown(config))}"
        click.echo(f"Next, look over the config and run `lowercheck{option}`.")
    return 0
