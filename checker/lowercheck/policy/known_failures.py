"""Which crash or mismatch a `known_failure` excuses."""

from collections.abc import Sequence
from typing import get_args

from lowercheck.config.plan import KnownFailure
from lowercheck.results import Finding, Result, Stage

_STAGES = get_args(Stage)
# A limit on time or memory strikes in a different pass on every machine.
_STRIKE_ANYWHERE = ("Timeout", "Killed")


def excuses(entry: KnownFailure, result: Result) -> bool:
    """What an entry leaves out is no wildcard: it matches a failure that has no such thing."""
    if entry.stage == "numerics":
        return result.numerics.status == "mismatch" and entry.pass_ in _suspects(result)
    crash = result.error
    if crash is None or (entry.stage, entry.type) != (crash.stage, crash.type):
        return False
    return entry.pass_ == crash.pass_ or (entry.pass_ is None and crash.type in _STRIKE_ANYWHERE)


def no_longer_happens(entry: KnownFailure, result: Result) -> bool:
    """Whether the pair got past the point where the entry says that it fails."""
    if entry.stage == "numerics":
        return result.numerics.status in ("match", "partial")
    return result.error is None or _STAGES.index(result.error.stage) > _STAGES.index(entry.stage)


def excuse(entries: Sequence[KnownFailure], result: Result) -> tuple[str | None, list[Finding]]:
    """The reason that excuses both the crash and the mismatch, and notes on entries that do not fit."""
    failures = []
    if crash := result.error:
        about_crashes = [entry for entry in entries if entry.stage != "numerics"]
        failures.append((about_crashes, _spelt(crash.stage, crash.pass_, crash.type)))
    if result.numerics.status == "mismatch":
        about_numbers = [entry for entry in entries if entry.stage == "numerics"]
        failures.append((about_numbers, _spelt("numerics", _suspects(result)[0], None)))

    reasons, notes = [], []
    for candidates, spelling in failures:
        if fitting := [entry.reason for entry in candidates if excuses(entry, result)]:
            reasons.append(min(fitting))
        elif candidates:
            notes.append(f"`known_failure` names a different failure; this one is {spelling}")
    all_excused = bool(reasons) and len(reasons) == len(failures)
    if reasons and not all_excused:
        notes.append(f"only one of the crash and the mismatch is a known failure: {reasons[0]}")
    findings = [Finding(level="note", kind="known-failure", message=note) for note in notes]
    return "; ".join(dict.fromkeys(reasons)) if all_excused else None, findings


def _suspects(result: Result) -> Sequence[str | None]:
    numerics = result.numerics
    return numerics.span if numerics.span and numerics.pass_ is None else [numerics.pass_]


def _spelt(stage: str, pass_: str | None, type_: str | None) -> str:
    keys = {"stage": stage, "pass": pass_, "type": type_}
    return "{" + ", ".join(f"{key}: {value}" for key, value in keys.items() if value) + "}"
