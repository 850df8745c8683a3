"""Workflow commands that put findings beside their lines in a pull request."""

from lowercheck.policy.phrases import counted, one_line
from lowercheck.report.findings import Diagnostic, report_findings
from lowercheck.report.links import in_repository
from lowercheck.report.text import plain, without_commands
from lowercheck.results import Report

_MOST_OF_A_LEVEL = 10  # what GitHub keeps of one step
_LONGEST_MESSAGE = 4000
_COMMANDS = {"error": ("error",), "warning": ("warning", "known")}


def render_annotations(report: Report) -> str:
    """A line for each failure, warning and known failure, the new ones first, as far as GitHub keeps them."""
    findings = report_findings(report)
    lines = []
    for command, levels in _COMMANDS.items():
        chosen = [finding for finding in findings if finding.level in levels]
        shown = chosen[: _MOST_OF_A_LEVEL - (len(chosen) > _MOST_OF_A_LEVEL)]
        lines += [_annotation(command, finding, report.config) for finding in shown]
        if left_out := len(chosen) - len(shown):
            message = f"The job summary has {counted(left_out, 'more finding')}."
            lines.append(f"::{command} title=lowercheck::{message}\n")
    return "".join(lines)


def _annotation(command: str, finding: Diagnostic, config: str) -> str:
    place = finding.place
    # A finding with no line of its own is about the model's entry in the config.
    file = in_repository(config, place.file) if place else None
    properties = {
        "file": file or config,
        "line": str(place.line) if file and place and place.line else "",
        "title": f"lowercheck: {plain(finding.subject)}",
    }
    details = [f"{label}: {plain(text)}" for label, text in (*finding.why, *finding.details)]
    lines = [plain(finding.title), *details[:1], *finding.excerpt, *details[1:]]
    command_line = finding.command(config)
    help_ = f"\nhelp: {one_line(command_line)}" if command_line else ""
    message = "\n".join(map(one_line, lines))[: max(_LONGEST_MESSAGE - len(help_), 0)] + help_
    listed = ",".join(f"{key}={_property(one_line(value))}" for key, value in properties.items() if value)
    return f"::{command} {listed}::{_data(message)}\n"


def _data(text: str) -> str:
    return without_commands(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
