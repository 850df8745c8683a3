"""Writing a report in the format and to the place that were asked for."""

import os
import sys
from pathlib import Path

from lowercheck.files import write_atomically
from lowercheck.report.document import render_json
from lowercheck.report.terminal import render_text
from lowercheck.results import Report


def write_report(
    report: Report,
    *,
    format: str,
    output: Path | None,
    verbose: bool,
    template: Path | None = None,
    config: Path | None = None,
) -> None:
    """With `config`, the config's path, the terminal's paths and commands work from the current folder."""
    shown = from_here(config) if config else None
    to_stdout = output is None or str(output) in ("-", "/dev/stdout")
    if format == "text" or not to_stdout:
        # First, so that a file that cannot be written does not lose the verdict.
        sys.stdout.write(render_text(report, color=wants_color(), verbose=verbose, config=shown))
        sys.stdout.flush()
    if output is not None and not to_stdout:
        write_atomically(output, _render(report, format, verbose, template).encode(errors="replace"))
    elif format != "text":
        sys.stdout.write(_render(report, format, verbose, template))


def wants_color() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def from_here(path: Path) -> str:
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _render(report: Report, format: str, verbose: bool, template: Path | None) -> str:
    # Jinja takes longer to import than a cached run takes.
    if format == "markdown":
        from lowercheck.report.markdown import render_markdown

        return render_markdown(report, template=template)
    if format == "html":
        from lowercheck.report.html import render_html

        return render_html(report)
    return render_json(report) if format == "json" else render_text(report, verbose=verbose)
