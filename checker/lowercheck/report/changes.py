"""What a change did to each pair, and whether that is worse."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from lowercheck.policy.phrases import counted
from lowercheck.report.folding import calls_by_op
from lowercheck.report.rewrites import housekeeping_names
from lowercheck.report.text import listed, named, size, tally
from lowercheck.results import Change, Comparison, Delta, Leftover, Located, Report

# "look" is neither: a reviewer has to judge it.
Trend = Literal["worse", "look", "better", "same"]
TRENDS: tuple[Trend, ...] = ("worse", "look", "better", "same")

_STATUS_RANK = {"pass": 0, "fail": 1, "error": 2}
_NOW = {"pass": "passes", "fail": "fails", "error": "does not lower"}
_BEFORE = {"pass": "passed", "fail": "failed", "error": "did not lower"}
_NUMBERS_RANK = {"match": 0, "partial": 1, "skipped": 2, "mismatch": 3}
_MEASURES = {
    "pte_bytes": "program size",
    "boundary_bytes": "across delegate boundaries",
    "sram_bytes": "estimated SRAM",
    "flash_bytes": "estimated flash",
    "cycles": "estimated cycles",
}


class Effect(NamedTuple):
    trend: Trend
    text: str
    place: Located | None = None


class PairChange(NamedTuple):
    model: str
    target: str
    trend: Trend
    effects: list[Effect]

    @property
    def label(self) -> str:
        return {"same": "changed", "look": "review"}.get(self.trend, self.trend)


def pair_changes(report: Report) -> list[PairChange]:
    """The worst first."""
    if report.comparison is None:
        return []
    changes, housekeeping = [], housekeeping_names(report)
    for change in report.comparison.changes:
        effects = sorted(_effects(change, housekeeping), key=lambda effect: TRENDS.index(effect.trend))
        if effects:
            changes.append(PairChange(change.model, change.target, _trend(change, effects), effects))
    return sorted(changes, key=lambda change: TRENDS.index(change.trend))


def _trend(change: Change, effects: list[Effect]) -> Trend:
    # A pair that crashed had no leftovers to count, so those that it shows now are no step back.
    if change.base_status == "error" and change.head_status in ("pass", "fail"):
        return "look" if change.newly_accepted else "better"
    return effects[0].trend


def overall(report: Report, changes: list[PairChange]) -> str | None:
    """One clause about the whole change, or None without a base."""
    if report.comparison is None or report.comparison.problem:
        return None
    worse, look, better = (sum(change.trend == trend for change in changes) for trend in TRENDS[:3])
    if worse:
        return f"this change makes {counted(worse, 'pair')} worse" + (
            f" and {better:,} better" if better else ""
        )
    if look:
        return f"{counted(look, 'pair')} changed in a way that needs a look"
    if better:
        return f"this change makes {counted(better, 'pair')} better"
    return f"this change {'makes nothing worse' if report.comparison.changes else 'does not affect lowering'}"


def basis(report: Report, comparison: Comparison) -> str:
    """What the head was compared with."""
    is_commit = len(comparison.base) in (40, 64) and comparison.base.isalnum()
    base = named(comparison.base[:10] if is_commit else comparison.base)
    if comparison.problem:
        return f"not compared with {base}: {comparison.problem}"
    if comparison.source == "lowered":
        return f"compared with {base}, lowered in this run's environment"
    upgrades = [
        named(f"{name} {before} → {report.versions[name]}")
        for name, before in comparison.base_versions.items()
        if report.versions.get(name, before) != before
    ]
    return f"compared with the saved results of {base}" + (f"; {listed(upgrades)}" if upgrades else "")


def _effects(change: Change, housekeeping: set[str]) -> Iterator[Effect]:
    before, now = change.base_status, change.head_status
    if change.kind == "dropped":
        yield Effect("look", "no longer checked" + (f"; it {_BEFORE[before]} at the base" if before else ""))
    elif change.kind == "added":
        yield Effect(
            "same" if now in ("pass", None) else "worse", f"added, and {_NOW[now]}" if now else "added"
        )
    elif before and now and before != now:
        trend = _direction(_STATUS_RANK[before], _STATUS_RANK[now])
        yield Effect(
            trend, f"now {_NOW[now]}" + (f"; it {_BEFORE[before]} before" if "error" in (before, now) else "")
        )
    yield from _new_leftovers(change.new_leftovers)
    if fixed := calls_by_op(one for one in change.fixed_leftovers if one.role != "quantize"):
        yield Effect("better", f"no longer left over: {tally(fixed)}")
    for phrase in change.newly_accepted:
        yield Effect("look", f"newly accepted: {phrase}")
    if change.base_numerics and change.head_numerics:
        ranks = (_NUMBERS_RANK.get(status, 2) for status in (change.base_numerics, change.head_numerics))
        trend = _direction(*ranks)
        if "mismatch" in (change.base_numerics, change.head_numerics) and change.head_numerics == "skipped":
            trend = "look"  # no longer looking is no fix
        elif trend == "worse" and change.head_numerics != "mismatch":
            trend = "look"
        yield Effect(trend, f"numbers: {change.base_numerics} → {change.head_numerics}")
    if delta := change.deltas.get("partitions"):
        # With no partition, everything runs on the CPU.
        trend = (
            _direction(delta.base, delta.head)
            if delta.base and delta.head
            else _direction(delta.head, delta.base)
        )
        yield Effect(trend, f"{delta.base:,} → {counted(delta.head, 'partition')}")
    for what, names in (("stopped", change.rewrites_stopped), ("started", change.rewrites_started)):
        if shown := listed((named(name) for name in names if name not in housekeeping), 6):
            yield Effect("same", f"rewrites that {what}: {shown}")
    if costs := [_cost(key, change.deltas[key]) for key in _MEASURES if key in change.deltas]:
        yield Effect("same", "; ".join(costs))


def _direction(before: int, now: int) -> Trend:
    return "worse" if now > before else "better" if now < before else "same"


def _new_leftovers(leftovers: list[Leftover]) -> Iterator[Effect]:
    operators = [one for one in leftovers if one.role != "quantize"] or leftovers
    if not operators:
        return
    causes = [one for one in operators if one.role == "cause"] or operators
    dragged = calls_by_op(operators).total() - calls_by_op(causes).total()
    text = f"newly left over: {tally(calls_by_op(causes))}" + (
        f", dragging {dragged:,} more" if dragged else ""
    )
    one_line = len({(one.file, one.line) for one in causes}) == 1
    yield Effect("worse", text, causes[0] if one_line else None)


def _cost(key: str, delta: Delta) -> str:
    show = "{:,}".format if key == "cycles" else size
    difference = delta.head - delta.base
    signed = ("+" if difference > 0 else "-") + show(abs(difference))
    return f"{_MEASURES[key]}: {show(delta.head)} ({signed})"
