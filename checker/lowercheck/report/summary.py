"""The verdict, the figures of each pair, and what was not checked."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lowercheck.policy.costs import boundary_bytes
from lowercheck.policy.findings import findings_of
from lowercheck.policy.leftovers import operator_calls
from lowercheck.policy.phrases import counted, listed, named, pair_name, size
from lowercheck.policy.quality import against_float_model, worst_layers
from lowercheck.results import Evidence, Quality, Report, Result

_ABSENT = "-"
# The strongest first.
PROOFS: dict[Evidence | None, str] = {
    "ran": "ran",
    "simulated": "simulated",
    "graph": "graph only",
    "none": "numbers not checked",
    None: "evidence not recorded",
}
_TALLIED: dict[Evidence | None, str] = PROOFS | {
    "none": "with numbers not checked",
    None: "with no evidence recorded",
}
_COMPARED = {
    "ran": "the program ran{on} and matches the model",
    "simulated": "the backend's graph was simulated{on} and matches the model",
    "graph": "the program was not run, but its rewritten graph matches the model",
    None: "what was compared is not recorded, but it matched the model",
}


class Figures(NamedTuple):
    """One pair's row in a table."""

    status: str  # pass, known, fail or error: a pass that rests on a known failure is never a plain one
    partitions: str
    delegated: str
    leftovers: str
    numbers: str
    evidence: str
    size: str
    boundary: str
    estimates: str
    quality: str  # empty unless it is quantised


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
    if warnings := sum(one.level == "warning" for result in report.results for one in findings_of(result)):
        words += f"{' and' if known else ', with'} {counted(warnings, 'warning')}"
    if report.stopped_by_gate and not failed:
        words += f", but {_gate(report)}"
    return words + (f", in shard {report.shard.index} of {report.shard.count}" if report.shard else "")


def _gate(report: Report) -> str:
    if report.comparison and any(change.trend == "worse" for change in report.comparison.changes):
        return "the run fails for being worse than its base"
    return "the run fails, as it could not be fully compared with a base"


def evidence(report: Report) -> str:
    """How many of the pairs that lowered have each kind."""
    counts = Counter(result.numerics.recorded_evidence for result in report.results if not result.error)
    return ", ".join(f"{counts[kind]:,} {words}" for kind, words in _TALLIED.items() if counts[kind])


def figures(result: Result) -> Figures:
    partitioned = result.partitions is not None
    crossing = boundary_bytes(result)
    numbers, proof = result.numerics.status, result.numerics.recorded_evidence
    of_all = f" of {result.total_ops:,}" if result.total_ops else ""
    return Figures(
        status="known" if result.status == "pass" and result.known_failure is not None else result.status,
        partitions=str(result.partitions) if partitioned else _ABSENT,
        delegated=delegated_share(result) + of_all if partitioned else _ABSENT,
        leftovers=_leftovers(result) if partitioned else _ABSENT,
        numbers="not run" if (numbers, proof) == ("match", "graph") else numbers,
        evidence=proof or "unknown",
        size=_ABSENT if result.pte_bytes is None else size(result.pte_bytes),
        boundary=size(crossing) if crossing else _ABSENT,
        estimates=_estimates(result),
        quality=_quality(result.numerics.quality),
    )


def _quality(quality: Quality | None) -> str:
    if not (quality and quality.quantized and quality.snr is not None):
        return ""
    agreed = f", {quality.agreeing:,} of {quality.answers:,} agree" if quality.has_scores else ""
    return f"{round(quality.snr)} dB{agreed if quality.on_samples else ''}"


def delegated_share(result: Result) -> str:
    """Rounded down, so that 100% means all."""
    return f"{100 * result.delegated_ops // result.total_ops}%" if result.total_ops else "no operators"


def _leftovers(result: Result) -> str:
    total = operator_calls(result.leftovers).total()
    accepted = operator_calls(leftover for leftover in result.leftovers if leftover.accepted).total()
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
    if numerics.matches:
        on = f" on {numerics.ran_on}" if numerics.ran_on else ""
        compared = _COMPARED[numerics.recorded_evidence].format(on=on)
        calls = f" in {counted(numerics.calls, 'call')}" if numerics.calls else ""
        worst = "" if numerics.error is None else f": largest difference {numerics.error:.3g}"
        allowed = f", where {numerics.tolerance:.3g} is allowed" if worst and numerics.tolerance else ""
        yield compared + calls + worst + allowed
    if numerics.status in ("partial", "skipped") and numerics.reason:
        yield f"{'the rest ' if numerics.status == 'partial' else 'numbers '}not checked: {numerics.reason}"
    quality = numerics.quality
    if quality and quality.metric is not None:
        yield f"the metric is {quality.metric:.4g}"
    if quality and quality.quantized:
        yield f"against the float model: {against_float_model(quality)}"
        if quality.layers:
            yield f"losing most: {worst_layers(quality)}"
    elif numerics.quantization_loss is not None:
        yield f"quantisation loses {numerics.quantization_loss:.1%} of the float output's peak"


def unchecked(report: Report) -> list[str]:
    """A sentence for each thing that the run did not establish."""
    pairs: dict[tuple[str, str], list[str]] = {}
    for result in sorted(report.results, key=lambda result: result.numerics.status != "skipped"):
        for gap in _numeric_gaps(result):
            pairs.setdefault(gap, []).append(named(pair_name(result)))
    sentences = [f"{what} of {listed(names)}{why}" for (what, why), names in pairs.items()]
    if report.comparison and (absent := report.comparison.uncompared):
        sentences.insert(0, f"the change to {listed(map(named, absent))}: not in the base's results")
    if report.not_checked:
        left_out = f"{counted(len(report.not_checked), 'registered pair')} that this run left out"
        sentences.insert(0, f"{left_out}: {listed(map(named, report.not_checked))}")
    return sentences


def _numeric_gaps(result: Result) -> Iterator[tuple[str, str]]:
    """What goes before the pairs' names, and what after."""
    numerics = result.numerics
    if numerics.status == "skipped":
        unexplained = "the model did not lower" if result.error else "no reason was recorded"
        yield "numbers", f": {numerics.reason or unexplained}"
    if numerics.status == "partial":
        yield "some numbers", f": {numerics.reason or 'no reason was recorded'}"
    if numerics.matches and numerics.evidence == "graph":
        yield "a real run", ": only the rewritten graph was compared with the model"
