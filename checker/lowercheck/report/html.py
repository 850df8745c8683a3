"""One page that needs no network and no script."""

from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from lowercheck.policy.phrases import one_line, size
from lowercheck.report import rewrites, templating
from lowercheck.report.findings import LEVELS, Diagnostic, findings_by_pair
from lowercheck.report.grid import cell, grids
from lowercheck.report.strip import LeftoverBlock, PartitionBlock, Timeline, strips, timeline
from lowercheck.report.text import plain, without_commands
from lowercheck.results import Report, Result


class PairSection(NamedTuple):
    result: Result
    findings: list[Diagnostic]
    strips: dict[str, list[PartitionBlock | LeftoverBlock]]
    timeline: Timeline

    @property
    def passed(self) -> bool:
        return self.result.status == "pass"


def render_html(report: Report) -> str:
    environment = Environment(undefined=StrictUndefined, finalize=_printable, **templating.OPTIONS)
    environment.filters |= {"words": templating.as_html, "plain": plain, "size": size}
    environment.tests["partition"] = lambda block: isinstance(block, PartitionBlock)
    page = environment.from_string(templating.shipped("page.html.j2")).render(
        templating.shared_names(report),
        style=Markup(templating.shipped("page.css")),
        tables=grids(report.results),
        sections=list(map(_section, report.results, findings_by_pair(report))),
        anchors={(one.model, one.target): f"p{index}" for index, one in enumerate(report.results)},
        cell=cell,
        kinds=rewrites.KINDS,
        stages=rewrites.STAGES,
    )
    return without_commands(page.strip()) + "\n"


def _section(result: Result, findings: list[Diagnostic]) -> PairSection:
    findings = sorted(findings, key=lambda finding: LEVELS.index(finding.level))
    finding_of = {id_: index for index, finding in enumerate(findings) for id_ in finding.leftovers}
    return PairSection(result, findings, strips(result, finding_of), timeline(result))


def _printable(value: object) -> object:
    return one_line(value, templating.LONGEST_TEXT) if type(value) is str else value
