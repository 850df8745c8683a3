"""The options that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda made, option: option(made), reversed(options), command)


# Adds the parameters `config`, `targets`, `jobs` and `no_cache`.
lowering_options = _together(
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
    click.option("--no-cache", is_flag=True, help="Lower again, and neither read nor write cached results."),
)

# Adds the parameters `format`, `output` and `verbose`.
output_options = _together(
    click.option(
        "--format",
        type=click.Choice(["text", "json", "markdown", "html"], case_sensitive=False),
        default="text",
        help="The report's format.",
    ),
    click.option(
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the report to this file, and a text report to standard output.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="List every rewrite and accepted leftover."),
)
