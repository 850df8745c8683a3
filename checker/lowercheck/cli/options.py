"""The options that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from lowercheck.results import FailOn

_FORMATS = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}
Command = TypeVar("Command", bound=Callable[..., Any])


def _output(_: click.Context, __: click.Parameter, name: str | None) -> Path | None:
    if name is not None and (not name or name.endswith(("/", "\\"))):
        raise click.BadParameter("give a file's name, not a folder's")
    if name and name.lower().endswith((".yaml", ".yml", ".py")):
        raise click.BadParameter(f"no report is YAML or Python, and it would replace {name}")
    return Path(name) if name else None


def _format(context: click.Context, _: click.Parameter, given: str | None) -> str:
    output = context.params.get("output")
    return given or _FORMATS.get(output.suffix.lower() if output else "", "text")


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda made, option: option(made), reversed(options), command)


# Adds the parameters `config`, `targets`, `jobs` and `no_cache`.
lowering_options = together(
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

fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(get_args(FailOn), case_sensitive=False),
    default="failure",
    help="With `worse`, also fail a run that is worse than its base, or cannot be compared with it.",
)

# Adds the parameters `format`, `output` and `verbose`.
output_options = together(
    click.option(
        "--format",
        type=click.Choice(["text", "json", "markdown", "html"], case_sensitive=False),
        callback=_format,
        help="The report's format. By default text, or what the name of --output implies.",
    ),
    click.option(
        "--output",
        type=click.Path(dir_okay=False),
        callback=_output,
        is_eager=True,  # for `_format`
        help="Write the report to this file, and a text report to standard output.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="List every rewrite and accepted leftover."),
)
