"""The model by target table of the comment and the page."""

from collections.abc import Sequence
from typing import NamedTuple

from lowercheck.policy.phrases import counted
from lowercheck.report.folding import calls_by_op
from lowercheck.report.summary import figures
from lowercheck.results import Result

_MOST_COLUMNS = 6
_USUAL = ("1 partition", "100% delegated", "numbers match")
_PROBLEMS = {
    "partitions": "too many partitions",
    "size": "too large",
    "sram": "too much SRAM",
    "expect": "missing rewrite",
}


class Cell(NamedTuple):
    result: Result
    status: str
    headline: str
    facts: list[str]  # without those that are true of every clean pair

    @property
    def caveats(self) -> list[str]:
        """What a pass does not vouch for."""
        numbers = self.result.numerics.status
        return [f"numbers {numbers}"] if self.status == "pass" and numbers != "match" else []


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
    row = figures(result)
    facts = [f"numbers {row.numbers}"]
    if result.partitions is not None:
        facts[:0] = [
            counted(result.partitions, "partition"),
            f"{row.delegated.partition(' of ')[0]} delegated",
        ]
    return Cell(
        result, row.status, _headline(result, row.status), [fact for fact in facts if fact not in _USUAL]
    )


def _headline(result: Result, status: str) -> str:
    operators = [leftover for leftover in result.leftovers if leftover.role != "quantize"]
    failing = [leftover for leftover in operators if not leftover.accepted]
    if status == "known":
        return "known failure"
    if status == "pass":
        return f"pass, {calls_by_op(operators).total():,} accepted" if operators else "pass"
    if status == "error":
        return "did not lower"
    unexcused = [one for one in result.leftovers if not one.accepted and one.taken_by is None]
    problems = [
        "wrong numbers" if result.numerics.status == "mismatch" and result.known_failure is None else "",
        counted(calls_by_op(failing).total(), "leftover") if failing else "",
        "will not load" if any(leftover.kernel == "none" for leftover in unexcused) else "",
        f"{sum(refusal.count for refusal in result.refused):,} refused" if result.refused else "",
        *dict.fromkeys(_PROBLEMS.get(one.kind, "") for one in result.findings if one.level == "error"),
    ]
    return ", ".join(filter(None, problems)) or "fail"
