"""What a change did to a pair, effect by effect, and whether that is worse."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from lowercheck.policy.budgets import EVIDENCE
from lowercheck.policy.costs import COSTS
from lowercheck.policy.leftovers import calls_by_op
from lowercheck.policy.phrases import counted, listed, named, tally
from lowercheck.results import Change, Delta, Leftover, Located, Trend

TRENDS: tuple[Trend, ...] = get_args(Trend)

_STATUS_RANK = {"pass": 0, "fail": 1, "error": 2}
_NOW = {"pass": "passes", "fail": "fails", "error": "does not lower"}
_BEFORE = {"pass": "passed", "fail": "failed", "error": "did not lower"}
_NUMBERS_RANK = {"match": 0, "partial": 1, "skipped": 2, "mismatch": 3, "failed": 3}


class Effect(NamedTuple):
    trend: Trend
    text: str
    place: Located | None = None


def effects_of(change: Change) -> list[Effect]:
    """The worst first."""
    return sorted(_effects(change), key=lambda effect: TRENDS.index(effect.trend))


def trend_of(change: Change) -> Trend:
    return min((effect.trend for effect in _effects(change)), key=TRENDS.index, default="same")


def _effects(change: Change) -> Iterator[Effect]:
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
    elif change.new_findings:
        yield Effect("worse", f"new findings: {listed(map(named, change.new_findings))}")
    # A pair that crashed had no leftovers to count, so those that it shows now are no step back.
    mended = before == "error" and now != "error"
    yield from _new_leftovers(change.new_leftovers, "same" if mended else "worse")
    if fixed := calls_by_op(one for one in change.fixed_leftovers if one.role != "quantize"):
        yield Effect("better", f"no longer left over: {tally(fixed)}")
    for phrase in change.newly_accepted:
        yield Effect("look", f"newly accepted: {phrase}")
    if change.base_numerics and change.head_numerics and "error" not in (before, now):
        yield _numbers(change.base_numerics, change.head_numerics)
    if change.base_evidence and change.head_evidence:
        trend = _direction(EVIDENCE.index(change.head_evidence), EVIDENCE.index(change.base_evidence))
        yield Effect(trend, f"evidence: {change.base_evidence} → {change.head_evidence}")
    yield from (_cost(key, change.deltas[key]) for key in COSTS if key in change.deltas)


def _numbers(base: str, head: str) -> Effect:
    trend = _direction(_NUMBERS_RANK.get(base, 2), _NUMBERS_RANK.get(head, 2))
    if head == "skipped" or (trend == "worse" and head == "partial"):
        trend = "look"  # no longer looking is no fix
    return Effect(trend, f"numbers: {base} → {head}")


def _direction(before: float, now: float) -> Trend:
    return "worse" if now > before else "better" if now < before else "same"


def _new_leftovers(leftovers: list[Leftover], trend: Trend) -> Iterator[Effect]:
    operators = [one for one in leftovers if one.role != "quantize"] or leftovers
    if not operators:
        return
    causes = [one for one in operators if one.role == "cause"] or operators
    dragged = calls_by_op(operators).total() - calls_by_op(causes).total()
    text = f"newly left over: {tally(calls_by_op(causes))}" + (
        f", dragging {dragged:,} more" if dragged else ""
    )
    one_line = len({(one.file, one.line) for one in causes}) == 1
    yield Effect(trend, text, causes[0] if one_line else None)


def _cost(key: str, delta: Delta) -> Effect:
    cost, base, head = COSTS[key], delta.base, delta.head
    if key == "partitions":  # with none, everything runs on the CPU
        trend = _direction(base, head) if base and head else _direction(head, base)
        return Effect(trend, f"{base:,} → {counted(int(head), 'partition')}")
    share = (head - base) / base if base else None
    moved = "" if share is None else f" ({share:+.{0 if abs(share) >= 0.1 else 1}%})"
    if share is not None and (abs(share) < 0.0005 or cost.show(base) == cost.show(head)):
        difference = f"{'+' if head > base else '-'}{cost.show(abs(head - base))}"
        return Effect(cost.trend(base, head), f"{cost.name}: {cost.show(head)} ({difference})")
    return Effect(cost.trend(base, head), f"{cost.name}: {cost.show(base)} → {cost.show(head)}{moved}")
