"""The options of every command that lowers models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def lowering_options(command: Command) -> Command:
    """Adds the parameters `config`, `targets`, `jobs` and `no_cache`."""
    options = (
        click.option(
            "-c",
            "--config",
            type=click.Path(path_type=Path),
            help="The config. By default, the nearest lowercheck.yaml from here up.",
        ),
        click.option(
            "-t",
            "--target",
            "targets",
            multiple=True,
            metavar="NAME",
            callback=lambda _, __, given: tuple(name.strip() for names in given for name in names.split(",")),
            help="Only this target. Repeat it for more.",
        ),
        click.option(
            "-j", "--jobs", type=click.IntRange(min=1), help="Lowerings at once. By default, one a core."
        ),
        click.option(
            "--no-cache", is_flag=True, help="Lower again, and neither read nor write cached results."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
