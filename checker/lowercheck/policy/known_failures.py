"""Which crash and which faults `known_failure` excuses.

What an entry leaves out is no wildcard, and an entry excuses one cause, so that none can hide a second.
"""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from lowercheck.config.plan import KnownFailure
from lowercheck.policy.allocation import allocate
from lowercheck.policy.failures import faults_of
from lowercheck.results import Crash, Fault, Finding, Result, Stage

_STAGES = get_args(Stage)
# A limit on time or memory strikes in a different pass on every machine.
_STRIKE_ANYWHERE = ("Timeout", "Killed", "timeout")


def excused(result: Result, entries: Sequence[KnownFailure]) -> Result:
    """A copy with the entries' reasons, and a note for each failure that an entry just misses."""
    entries = sorted(entries, key=lambda entry: (entry.type is None, entry.reason))
    faults = _with_reasons(faults_of(result), entries, {rewrite.name for rewrite in result.rewrites})
    reasons, notes = [fault.known_failure for fault in faults], []
    if crash := result.error:
        reason = next((entry.reason for entry in entries if _fits_crash(entry, crash)), None)
        if reason is None and any(entry.stage != "numerics" for entry in entries):
            notes.append(_near_miss(crash.stage, crash.pass_, crash.type))
        if reason is not None and None in reasons:
            notes.append(f"the crash is a known failure, but what was found before it is not: {reason}")
        reasons.insert(0, reason)
    if any(entry.stage == "numerics" for entry in entries):
        unexcused = (fault for fault in faults if fault.known_failure is None)
        notes += [_near_miss("numerics", _suspects(fault)[0], fault.kind) for fault in unexcused]
    near_misses = [Finding(level="note", kind="known-failure", message=one) for one in dict.fromkeys(notes)]
    return replace(
        result,
        numerics=replace(result.numerics, faults=faults),
        known_failure=None if None in reasons else "; ".join(dict.fromkeys(filter(None, reasons))) or None,
        findings=[*result.findings, *near_misses],
    )


def no_longer_happens(entry: KnownFailure, result: Result) -> bool:
    """Whether the pair got past the point where the entry says that it fails."""
    if entry.stage == "numerics":
        numerics = result.numerics
        return numerics.matches and not any(_fits_fault(entry, warning) for warning in numerics.warnings)
    return result.error is None or _STAGES.index(result.error.stage) > _STAGES.index(entry.stage)


def _with_reasons(faults: list[Fault], entries: Sequence[KnownFailure], rewriters: set[str]) -> list[Fault]:
    """Faults of one kind that one pass brought about have one cause. Any other fault has its own."""
    causes = [(one.kind, one.pass_) if one.pass_ in rewriters else at for at, one in enumerate(faults)]
    firsts = [causes.index(cause) for cause in causes]
    covers = [[at for at in sorted(set(firsts)) if _fits_fault(entry, faults[at])] for entry in entries]
    shares = allocate([1] * len(entries), covers, [1] * len(faults))
    return [
        replace(fault, known_failure=next((entries[at].reason for at in shares[first]), None))
        for fault, first in zip(faults, firsts, strict=True)
    ]


def _fits_crash(entry: KnownFailure, crash: Crash) -> bool:
    return (entry.stage, entry.type) == (crash.stage, crash.type) and _fits_pass(entry, [crash.pass_])


def _fits_fault(entry: KnownFailure, fault: Fault) -> bool:
    """An entry with no type is for wrong numbers, never for a program that gives none."""
    of_its_kind = entry.type == fault.kind if entry.type else fault.status == "mismatch"
    return entry.stage == "numerics" and of_its_kind and _fits_pass(entry, _suspects(fault))


def _fits_pass(entry: KnownFailure, suspects: Sequence[str | None]) -> bool:
    return entry.pass_ in suspects or (entry.pass_ is None and entry.type in _STRIKE_ANYWHERE)


def _suspects(fault: Fault) -> Sequence[str | None]:
    return fault.span if fault.span and fault.pass_ is None else [fault.pass_]


def _near_miss(stage: str, pass_: str | None, type_: str) -> str:
    keys = {"stage": stage, "pass": pass_, "type": type_}
    spelt = ", ".join(f"{key}: {value}" for key, value in keys.items() if value)
    return f"no `known_failure` is left for this failure; its entry would have {{{spelt}}}"
