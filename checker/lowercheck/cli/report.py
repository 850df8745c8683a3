"""`lowercheck report`: merge and render saved results."""

from pathlib import Path

import click

from lowercheck.cli.options import fail_on_option, output_options
from lowercheck.cli.output import write_report
from lowercheck.compare.merging import merge
from lowercheck.compare.saved import read_report
from lowercheck.results import FailOn


@click.command("report")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@output_options
@fail_on_option
@click.option(
    "--template",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own Jinja template, for --format markdown.",
)
def command(
    files: tuple[Path, ...],
    format: str,
    output: Path | None,
    verbose: bool,
    fail_on: FailOn,
    template: Path | None,
) -> int:
    """Merge and render results saved with --format json.

    The shards of a run must all be given. Exit status: 0, all passed; 1, some pair did not.
    """
    if template and format != "markdown":
        raise click.UsageError("--template needs --format markdown")
    report = merge([read_report(file) for file in files])
    if fail_on == "worse":
        report.fail_on = fail_on
    write_report(report, format=format, output=output, verbose=verbose, template=template)
    return 0 if report.passed else 1
