"""What a change did to a pair, effect by effect, and whether that is worse."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from lowercheck.policy.costs import COSTS
from lowercheck.policy.leftovers import calls_by_op, operator_calls
from lowercheck.policy.phrases import counted, named, tally
from lowercheck.results import EVIDENCE, Change, Delta, Leftover, Located, RewriteChange, Trend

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
    if change.kind == "dropped":
        before = f"; it {_BEFORE[change.base_status]} at the base" if change.base_status else ""
        yield Effect("look", f"no longer checked{before}")
    yield from (Effect("look", phrase) for phrase in change.narrowed)
    for number, phrase in enumerate(change.newly_accepted):
        yield Effect("look", f"{'and' if number else 'newly accepted:'} {phrase}")
    # What a narrower or looser check no longer sees is not mended.
    is_fair = not (change.narrowed or change.newly_accepted)
    for effect in _outcomes(change):
        yield effect if is_fair or effect.trend != "better" else effect._replace(trend="same")


def _outcomes(change: Change) -> Iterator[Effect]:
    before, now = change.base_status, change.head_status
    # A pair that crashed had nothing to show, so what it shows now is no step back.
    mended = before == "error" and now != "error"
    setback: Trend = "same" if mended or (change.kind, now) == ("added", "pass") else "worse"
    problems = ", ".join(dict.fromkeys(change.new_findings.values()))
    why = f": {problems}" if problems and now != "error" else ""
    if change.kind == "added" and now:
        yield Effect(setback, f"added, and {_NOW[now]}{why}")
    elif before and now and before != now and (now != "pass" or not problems):
        then = f"; it {_BEFORE[before]} before" if mended else ""
        yield Effect(_direction(_STATUS_RANK[before], _STATUS_RANK[now]), f"now {_NOW[now]}{why}{then}")
    elif problems:
        yield Effect(setback, f"new: {problems}")
    yield from _new_leftovers(change.new_leftovers, setback)
    if fixed := operator_calls(change.fixed_leftovers):
        yield Effect("better", f"no longer left over: {tally(fixed)}")
    yield from map(_rewrite, change.rewrites)
    if change.base_numerics and change.head_numerics and "error" not in (before, now):
        numbers = _numbers(change.base_numerics, change.head_numerics)
        is_told = (numbers.trend == "worse" and problems) or change.head_evidence == "none"
        if not is_told:
            yield numbers
    if change.base_evidence and change.head_evidence:
        trend = _direction(EVIDENCE.index(change.head_evidence), EVIDENCE.index(change.base_evidence))
        yield Effect(trend, f"evidence: {change.base_evidence} → {change.head_evidence}")
    yield from (_cost(key, change.deltas[key]) for key in COSTS if key in change.deltas)


def _rewrite(rewrite: RewriteChange) -> Effect:
    verb, lost = "fused" if rewrite.fusion else "applied", rewrite.base - rewrite.head
    text = f"{named(rewrite.name)} {verb} {rewrite.base:,} → {counted(rewrite.head, 'time')}"
    if rewrite.trend != "worse":
        return Effect(rewrite.trend, text)
    text += f"; {lost:,} no longer {'matches' if lost == 1 else 'match'}"
    if not rewrite.unmatched:
        return Effect("worse", text)
    lines = {(site.file, site.line) for site in rewrite.unmatched}
    return Effect("worse", text + (", some" if len(lines) > 1 else ""), rewrite.unmatched[0])


def _numbers(base: str, head: str) -> Effect:
    trend = _direction(_NUMBERS_RANK.get(base, 2), _NUMBERS_RANK.get(head, 2))
    if head == "skipped" or (trend == "worse" and head == "partial"):
        which = "some" if head == "partial" else "the"
        return Effect("look", f"{which} numbers are no longer checked")  # which is no fix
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
    if cost.is_quality:
        trend = "same" if abs(head - base) <= delta.noise else cost.trend(base, head)
        text = f"{cost.name}: {cost.show(base)} → {cost.show(head)}"
        if delta.unlike:
            return Effect("look" if trend == "worse" else "same", f"{text}, {delta.unlike}")
        return Effect(trend, text)
    share = (head - base) / base if base else None
    moved = "" if share is None else f" ({share:+.{0 if abs(share) >= 0.1 else 1}%})"
    if share is not None and (abs(share) < 0.0005 or cost.show(base) == cost.show(head)):
        difference = f"{'+' if head > base else '-'}{cost.show(abs(head - base))}"
        return Effect(cost.trend(base, head), f"{cost.name}: {cost.show(head)} ({difference})")
    return Effect(cost.trend(base, head), f"{cost.name}: {cost.show(base)} → {cost.show(head)}{moved}")
