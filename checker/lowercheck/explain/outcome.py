"""Whether a lowering with other settings is a fix, and its effect in words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lowercheck.config.plan import Pair
from lowercheck.policy.accepting import can_run
from lowercheck.policy.expectations import lost_expectations
from lowercheck.policy.failures import faults_of
from lowercheck.policy.findings import findings_of
from lowercheck.policy.leftovers import operator_calls
from lowercheck.policy.phrases import counted, listed, one_line, size
from lowercheck.report.summary import PROOFS
from lowercheck.results import EVIDENCE, Edit, Leftover, Refusal, Result

_ROUNDING = 1e-2  # of the peak; half precision can move a sum this far when its order changes
_THOROUGHNESS = {"skipped": 0, "failed": 2, "partial": 1, "match": 2, "mismatch": 2}


class Problems(NamedTuple):
    """What is wrong with a pair, the gravest first, so that less is better."""

    crash: bool
    faults: int  # wrong numbers, or a run that failed
    unloadable: int
    refused: int
    leftovers: int
    findings: int


def problems(pair: Pair, result: Result) -> Problems:
    return Problems(
        crash=result.error is not None,
        faults=len(faults_of(result)),
        unloadable=len(_without_kernel(pair, result)),
        refused=sum(refusal.count for refusal in result.refused),
        leftovers=_calls(leftover for leftover in result.leftovers if not leftover.accepted),
        findings=sum(finding.level == "error" for finding in result.findings),
    )


def objection(pair: Pair, before: Result, after: Result) -> str | None:
    """Why `after` is no fix for `before`."""
    if crash := after.error:
        if before.error and symptoms(before) == symptoms(after):
            return "the same crash"
        if is_inapplicable(after):
            return crash.message
        where = f" in {crash.pass_}" if crash.pass_ else ""
        return f"{crash.type}{where}: {one_line(crash.message, 140)}"
    was, now = (Counter(fault.kind for fault in faults_of(side)) for side in (before, after))
    if added := next((fault for fault in faults_of(after) if fault.kind in now - was), None):
        return "the numbers go wrong" if added.status == "mismatch" else added.title
    if now and now == was:
        return "the numbers are still wrong" if after.numerics.status == "mismatch" else "the run still fails"
    if missing := _without_kernel(pair, after):
        return f"the program would not load: there is no CPU kernel for {listed(missing)}"
    old, new = problems(pair, before), problems(pair, after)
    if new.refused > old.refused:
        return f"the delegate then holds {listed(one.op for one in after.refused)}, which the backend refuses"
    if new >= old:
        return "no change" if symptoms(before) == symptoms(after) else f"no better: {_counts(before, after)}"
    if _is_less_checked(before, after):
        return f"less of the numbers could be checked: {after.numerics.reason}"
    return min((lost.message for lost in lost_expectations(before, after, pair.policy.expect)), default=None)


def is_inapplicable(result: Result) -> bool:
    """The setting was refused, as when torch has no decomposition of an operator."""
    return result.error is not None and result.error.type == "RegistrationError"


def symptoms(result: Result) -> object:
    """Equal for two results that fail alike."""
    crash = result.error
    calls: list[Leftover | Refusal] = [*result.leftovers, *result.refused]
    return (
        crash and (crash.stage, crash.pass_, crash.type, crash.message.partition("\n")[0]),
        sorted(fault.kind for fault in faults_of(result)),
        sorted((one.op, one.tensors, one.count) for one in calls),
    )


def effect(pair: Pair, before: Result, after: Result) -> Iterator[str]:
    old, new = problems(pair, before), problems(pair, after)
    if old.crash:
        yield f"it lowers, with {counted(_calls(after.leftovers), 'leftover')}"
        yield counted(after.partitions or 0, "partition")
    else:
        left = {fault.title for fault in faults_of(after)}
        yield from (f"fixed: {one.title}" for one in faults_of(before) if one.title not in left)
        if old.unloadable:
            yield "the program loads"
        if old.refused:
            yield f"{counted(old.refused, 'refused operator')} to {new.refused:,}"
        yield _counts(before, after)
        if size(before.pte_bytes or 0) != size(after.pte_bytes or 0):
            yield f"{size(before.pte_bytes or 0)} to {size(after.pte_bytes or 0)}"
    numerics = after.numerics
    if numerics.matches:
        partly = " where they were checked" if numerics.status == "partial" else ""
        subject = (
            "the numbers match" if after.output_shift is None else "the numbers match the edited model's"
        )
        yield f"{subject}{partly} ({PROOFS[after.numerics.recorded_evidence]})"
    elif numerics.status == "skipped":
        yield f"the numbers were not checked: {numerics.reason}"


def changes_numbers(edits: Sequence[Edit], after: Result) -> bool:
    """Outputs that stay the same on the example inputs may move on others."""
    return not all(edit.is_exact for edit in edits) or (after.output_shift or 0) > _ROUNDING


def edited_numbers(edits: Sequence[Edit], after: Result) -> str:
    if not changes_numbers(edits, after):
        return "none to the numbers: the edited model gave the same outputs" if edits else ""
    moved = (
        f"outputs move by up to {100 * (after.output_shift or 0):.2g}% of their peak on the example inputs"
    )
    return f"it changes the model's numbers, so evaluate it again, or retrain: {moved}"


def new_kernels(before: Result, after: Result) -> list[str]:
    """What the app must link that it did not have to before."""
    old, new = (
        {
            one.op
            for one in side.leftovers
            if one.kernel == "other" and one.role != "quantize" and not one.taken_by
        }
        for side in (before, after)
    )
    added = listed(sorted(new - old))
    return [f"the app must link kernels beyond the portable ones for {added}"] if added else []


def why_it_still_fails(result: Result) -> list[str]:
    left = operator_calls(one for one in result.leftovers if not one.accepted)
    others = (one for one in findings_of(result) if one.level == "error" and not one.leftovers)
    return [*([f"{listed(left)} on the CPU"] if left else []), *(finding.message for finding in others)]


def _counts(before: Result, after: Result) -> str:
    return (
        f"{counted(_calls(before.leftovers), 'leftover')} to {_calls(after.leftovers):,}, "
        f"{counted(before.partitions or 0, 'partition')} to {after.partitions or 0:,}"
    )


def _calls(leftovers: Iterable[Leftover]) -> int:
    return operator_calls(leftovers).total()


def _without_kernel(pair: Pair, result: Result) -> list[str]:
    return [leftover.op for leftover in result.leftovers if not can_run(leftover, pair.policy)]


def _is_less_checked(before: Result, after: Result) -> bool:
    """A mismatch also goes away when the check no longer reaches it."""
    old, new = before.numerics, after.numerics
    if old.status != "failed" and new.evidence != old.evidence:
        return EVIDENCE.index(new.evidence) < EVIDENCE.index(old.evidence)
    if new.status == "partial" and old.status in ("partial", "mismatch"):
        order = [run.name for run in after.passes]
        if old.checked_through in order and new.checked_through in order:
            return order.index(new.checked_through) < order.index(old.checked_through)
        return old.checked_through != new.checked_through
    if old.status == "failed":
        return new.status == "skipped"
    return _THOROUGHNESS[new.status] < _THOROUGHNESS[old.status]
