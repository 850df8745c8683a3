"""What the comment's and the page's templates share."""

from functools import partial
from importlib.resources import files
from typing import Any

from markupsafe import Markup, escape

from lowercheck.policy.phrases import counted, one_line, tally
from lowercheck.policy.rewrites import kind_of
from lowercheck.report import changes, rewrites, summary
from lowercheck.report.links import path_of
from lowercheck.report.text import pieces
from lowercheck.results import Report

LONGEST_TEXT = 10_000
OPTIONS: dict[str, Any] = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}


def shipped(name: str) -> str:
    return files("lowercheck.templates").joinpath(name).read_text(encoding="utf-8")


def sentence(wording: str) -> str:
    return wording[:1].upper() + wording[1:]


def as_html(wording: str) -> Markup:
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else escape(piece)
        for index, piece in enumerate(pieces(one_line(wording, LONGEST_TEXT)))
    )


def shared_names(report: Report) -> dict[str, Any]:
    pair_changes = changes.pair_changes(report)
    return {
        "report": report,
        "verdict": summary.verdict(report),
        "evidence": summary.evidence(report),
        "overall": changes.overall(report, pair_changes),
        "basis": report.comparison and changes.basis(report, report.comparison),
        "changes": pair_changes,
        "unchecked": summary.unchecked(report),
        "versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
        "figures": summary.figures,
        "measurements": lambda result: list(summary.measurements(result)),
        "kind_of": kind_of,
        "digest": rewrites.digest,
        "story": rewrites.story,
        "effect": rewrites.effect,
        "path_of": partial(path_of, report.config),
        "counted": counted,
        "sentence": sentence,
        "tally": tally,
    }
