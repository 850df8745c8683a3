"""The pull-request comment and the job summary."""

import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from lowercheck.errors import ConfigError
from lowercheck.policy.phrases import one_line
from lowercheck.policy.rewrites import is_routine
from lowercheck.report import escaping, rewrites, templating
from lowercheck.report.findings import report_findings
from lowercheck.report.fitting import Room, fitted
from lowercheck.report.grid import grids
from lowercheck.report.links import Links, path_of
from lowercheck.report.text import without_commands
from lowercheck.results import SERIOUS, Located, Report

# GitHub takes 65,536 characters. Bytes are the safe reading of that, and the hidden marker needs some.
COMMENT_LIMIT = 65_000
TEMPLATE_LIMIT = 100_000

_BUILT_IN = "comment.md.j2"
_TEAMS = "<template>"  # Jinja's name for a template that is made from a string
_LEAST_BYTES_A_FINDING = 40


def render_markdown(
    report: Report,
    *,
    links: Links | None = None,
    template: Path | None = None,
    limit: int = COMMENT_LIMIT,
) -> str:
    """At most `limit` bytes. A team's `template` that cannot be used raises a ConfigError."""
    environment = ImmutableSandboxedEnvironment(
        loader=DictLoader({_BUILT_IN: templating.shipped(_BUILT_IN)}),
        undefined=StrictUndefined,
        finalize=_as_markdown,
        **templating.OPTIONS,
    )
    environment.filters |= {
        "code": lambda text: Markup(escaping.code(str(text))),
        "code_block": _code_block,
        # For a <summary> line, where Markdown is not read. It guards only what stands in backticks.
        "html": lambda wording: templating.as_html(str(wording)),
        "html_code": lambda text: Markup("<code>{}</code>").format(one_line(str(text), 200)),
        "cell": lambda value: Markup(escaping.in_cell(_as_markdown(value))),
    }
    names = _names(report, links or Links())
    if template is None:
        return _render(environment.get_template(_BUILT_IN), report, names, limit)
    source = _read(template)
    try:
        return _render(environment.from_string(source), report, names, limit)
    except Exception as error:  # a template can raise anything
        raise ConfigError(_fault(template, error)) from error


def _code_block(text: str | list[str], language: str = "python") -> Markup:
    return Markup(escaping.code_block([text.strip()] if isinstance(text, str) else text, language))


def _as_markdown(value: object) -> Markup:
    """Whatever a template prints stays text, unless a filter has marked it as Markdown."""
    return value if isinstance(value, Markup) else _prose("" if value is None else str(value))


@lru_cache(maxsize=50_000)
def _prose(wording: str) -> Markup:
    return Markup(escaping.prose(wording))


def _names(report: Report, links: Links) -> dict[str, Any]:
    names = templating.shared_names(report)

    def source_link(place: Located) -> Markup:
        path = escaping.code(path_of(report.config, place))
        url = links.source(report.config, place.file, place.line)
        return Markup(f"[{path}]({url})" if url else path)

    findings = report_findings(report)
    return names | {
        "findings": [one for one in findings if one.level in SERIOUS],
        "accepted": [one for one in findings if one.level == "accepted"],
        "notes": [f"{one.subject}: {one.title}" for one in findings if one.level == "note"] + report.notes,
        "trends": {(change.model, change.target): change.trend for change in names["changes"]},
        "run_url": links.run_url and Markup(links.run_url),
        "source_link": source_link,
        # Only copies of the first release's template use this one.
        "all_rewrites": rewrites.digest((one for each in report.results for one in each.rewrites), 3),
        "ranked": rewrites.ranked,
        "is_routine": is_routine,
        "unfamiliar": rewrites.pairs_with_no_base(report),
        "rewritten": rewrites.rewritten_pairs(report),
    }


def _render(template: Template, report: Report, names: dict[str, Any], limit: int) -> str:
    results = report.results
    effects = (change.effects for change in names["changes"])
    lists = (results, names["changes"], names["notes"], names["unchecked"], *effects)
    full = Room(
        rewrites=max((len(result.rewrites) for result in results), default=0),
        extras=True,
        details=True,
        items=max(map(len, lists)),
        findings=min(len(names["findings"]), limit // _LEAST_BYTES_A_FINDING),
    )
    # Where the table has no room for every pair, those that fail or changed keep their places.
    by_interest = sorted(
        range(len(results)),
        key=lambda at: (
            names["trends"].get((results[at].model, results[at].target)) != "worse",
            results[at].status == "pass",
            results[at].known_failure is None,
        ),
    )

    def render(room: Room) -> str:
        tables = grids([results[at] for at in sorted(by_interest[: room.items])])
        chunks, length = [], 0
        for chunk in template.generate(names, room=room, tables=tables, shortened=room != full):
            chunks.append(chunk)
            if (length := length + len(chunk)) > limit:
                return without_commands("".join(chunks))  # enough to know that it does not fit
        return without_commands("".join(chunks).strip() + "\n")

    return fitted(render, full, limit)


def _read(template: Path) -> str:
    try:
        with template.open(encoding="utf-8-sig") as file:
            source = file.read(TEMPLATE_LIMIT + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the template {template}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{template}: a template must be saved as UTF-8") from error
    if len(source) > TEMPLATE_LIMIT:
        raise ConfigError(f"{template}: a template may have at most {TEMPLATE_LIMIT:,} characters")
    return source


def _fault(template: Path, error: Exception) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _TEAMS]
    line = error.lineno if isinstance(error, TemplateSyntaxError) else lines[-1] if lines else None
    hint = f'; only "{_BUILT_IN}" can be extended' if isinstance(error, OSError) else ""
    return f"{template}{f':{line}' if line else ''}: {type(error).__name__}: {one_line(str(error))}{hint}"
