"""The verdict, the figures of each pair, and what was not checked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lowercheck.policy.phrases import counted, pair_name
from lowercheck.report.folding import calls_by_op
from lowercheck.report.text import listed, named, named_pass, size
from lowercheck.results import Report, Result

ABSENT = "-"
# Which operator stopped the check is news. Which exception it raised is left to `measurements`.
_UNRUNNABLE = re.compile(r"after \S+, (\S+) cannot run on the CPU \(.*\)")


class Figures(NamedTuple):
    """One pair's row in a table."""

    status: str  # pass, known, fail or error: a pass that rests on a known failure is never a plain one
    partitions: str
    delegated: str
    leftovers: str
    numbers: str
    size: str
    boundary: str
    estimates: str


def verdict(report: Report) -> str:
    total = len(report.results)
    failed = sum(result.status != "pass" for result in report.results)
    known = sum(result.status == "pass" and result.known_failure is not None for result in report.results)
    if failed:
        words = f"{failed:,} of {counted(total, 'pair')} failed"
    else:
        words = f"{counted(total, 'pair')} passed" if total else "nothing was checked"
    if known:
        words += f", with {counted(known, 'known failure')}"
    return words + (f", in shard {report.shard.index} of {report.shard.count}" if report.shard else "")


def figures(result: Result) -> Figures:
    partitioned = result.partitions is not None
    crossing = [(step.bytes_in or 0) + (step.bytes_out or 0) for step in result.steps if step.backend]
    return Figures(
        status="known" if result.status == "pass" and result.known_failure is not None else result.status,
        partitions=str(result.partitions) if partitioned else ABSENT,
        delegated=_share(result.delegated_ops, result.total_ops) if partitioned else ABSENT,
        leftovers=_leftovers(result) if partitioned else ABSENT,
        numbers=result.numerics.status,
        size=ABSENT if result.pte_bytes is None else size(result.pte_bytes),
        boundary=size(sum(crossing)) if any(crossing) else ABSENT,
        estimates=_estimates(result),
    )


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{100 * part // whole}% of {whole:,}" if whole else "no operators"


def _leftovers(result: Result) -> str:
    operators = [leftover for leftover in result.leftovers if leftover.role != "quantize"]
    total = calls_by_op(operators).total()
    accepted = calls_by_op(leftover for leftover in operators if leftover.accepted).total()
    if not accepted:
        return f"{total:,}"
    return f"{total:,} accepted" if accepted == total else f"{total:,} ({accepted:,} accepted)"


def _estimates(result: Result) -> str:
    if (estimates := result.estimates) is None:
        return ""
    parts = [
        "" if estimates.sram_bytes is None else f"{size(estimates.sram_bytes)} SRAM",
        "" if estimates.flash_bytes is None else f"{size(estimates.flash_bytes)} flash",
        "" if estimates.cycles is None else counted(estimates.cycles, "cycle"),
    ]
    return ", ".join(filter(None, parts))


def measurements(result: Result) -> Iterator[str]:
    """What a table has no room for."""
    numerics = result.numerics
    if numerics.status in ("match", "partial") and numerics.checked_through:
        worst = "" if numerics.error is None else f": largest difference {numerics.error:.3g}"
        allowed = f", where {numerics.tolerance:.3g} is allowed" if worst and numerics.tolerance else ""
        yield f"numbers checked through {named_pass(numerics.checked_through)}{worst}{allowed}"
    if numerics.status in ("partial", "skipped") and numerics.reason:
        yield f"{'the rest ' if numerics.status == 'partial' else 'numbers '}not checked: {numerics.reason}"
    if numerics.quantization_loss is not None:
        yield f"quantisation loses {numerics.quantization_loss:.1%} of the float output's peak"


def unchecked(report: Report) -> list[str]:
    """A sentence for each thing that the run did not establish."""
    pairs: dict[tuple[str, str], list[str]] = {}
    for result in sorted(report.results, key=lambda result: result.numerics.status != "skipped"):
        if gap := _numeric_gap(result):
            pairs.setdefault(gap, []).append(named(pair_name(result)))
    sentences = [f"{what} of {listed(names)}{why}" for (what, why), names in pairs.items()]
    if report.not_checked:
        left_out = f"{counted(len(report.not_checked), 'registered pair')} that this run left out"
        sentences.insert(0, f"{left_out}: {listed(map(named, report.not_checked))}")
    return sentences


def _numeric_gap(result: Result) -> tuple[str, str] | None:
    """What goes before the pairs' names, and what after."""
    numerics = result.numerics
    if numerics.status == "skipped":
        unexplained = "the model did not lower" if result.error else "no reason was recorded"
        return "numbers", f": {numerics.reason or unexplained}"
    if numerics.status != "partial":
        return None
    last = named_pass(numerics.checked_through or "the first passes")
    if stop := _UNRUNNABLE.fullmatch(numerics.reason or ""):
        return "numbers", f" past {last}: {named(stop[1])} cannot run on the CPU"
    return "some numbers", f", which ran through {last}" + (f": {numerics.reason}" if numerics.reason else "")


def versions(report: Report) -> str:
    return ", ".join(f"{name} {version}" for name, version in report.versions.items())
