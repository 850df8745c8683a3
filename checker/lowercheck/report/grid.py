"""The model by target table of the comment and the page."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lowercheck.policy.findings import findings_of
from lowercheck.policy.phrases import counted
from lowercheck.report.summary import PROOFS, delegated_share, figures
from lowercheck.results import Result

_MOST_COLUMNS = 6


class Cell(NamedTuple):
    result: Result
    status: str  # as in `Figures`, or "warning"
    headline: str
    caveats: list[str]  # what the verdict rests on
    facts: list[str]  # those, and the figures that are not true of every clean pair


class Row(NamedTuple):
    model: str
    cells: list[Cell | None]


class Grid(NamedTuple):
    targets: list[str]
    rows: list[Row]


def grids(results: Sequence[Result]) -> list[Grid]:
    """One table, or several where one would be too wide."""
    targets = list(dict.fromkeys(result.target for result in results))
    tables = [Grid(targets[at : at + _MOST_COLUMNS], []) for at in range(0, len(targets), _MOST_COLUMNS)]
    positions = {target: divmod(index, _MOST_COLUMNS) for index, target in enumerate(targets)}
    rows: dict[tuple[int, str], Row] = {}
    for result in results:
        table, column = positions[result.target]
        if (table, result.model) not in rows:
            rows[table, result.model] = Row(result.model, [None] * len(tables[table].targets))
            tables[table].rows.append(rows[table, result.model])
        rows[table, result.model].cells[column] = cell(result)
    return tables


def cell(result: Result) -> Cell:
    row, findings = figures(result), findings_of(result)
    briefs = {level: Counter[str]() for level in ("error", "accepted")}
    for finding in findings:
        briefs.get(finding.level, Counter()).update(finding.brief or {finding.kind: 0})
    said = [counted(count, words) if count else words for words, count in briefs["error"].items()]
    if row.status == "error":
        said = said[:1]
    elif row.status == "known":
        said = ["known failure"]
    elif row.status == "pass":
        accepted = briefs["accepted"].total()
        said = ["pass", f"{accepted:,} accepted"] if accepted else ["pass"]
    if warnings := sum(finding.level == "warning" for finding in findings):
        said.append(counted(warnings, "warning"))
    caveats, unusual = [], []
    if not result.error:
        caveats = [
            PROOFS[result.numerics.recorded_evidence],
            *(["partly checked"] if result.numerics.status == "partial" else []),
        ]
    if result.partitions is not None:
        if result.partitions != 1:
            unusual.append(counted(result.partitions, "partition"))
        if not 0 < result.delegated_ops == result.total_ops:
            unusual.append(f"{delegated_share(result)} delegated")
    if row.quality:
        unusual.append(row.quality)
    status = "warning" if warnings and row.status == "pass" else row.status
    return Cell(result, status, ", ".join(said) or "fail", caveats, caveats + unusual)
