"""`lowercheck run`: check an export command, with no config."""

from pathlib import Path
from typing import Any

import click

from lowercheck.cli.check import check_options, check_plan
from lowercheck.config.commands import split
from lowercheck.config.load import command_plan


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@check_options
def command(words: tuple[str, ...], config: Path | None, **options: Any) -> int:
    """Run your export command unchanged, and check each program that it emits.

    For example: lowercheck run -- python export.py --board
    """
    if config:
        raise click.UsageError("`run` reads no config; put the command in the config, under `command:`")
    plan = command_plan(split(words[0]) if len(words) == 1 and " " in words[0] else words, Path.cwd())
    return check_plan(plan.path, lambda: plan, (), **options)
