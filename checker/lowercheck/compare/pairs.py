"""Base against head, pair by pair. What a crash hid counts as neither new nor fixed."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from lowercheck.compare.call_diff import unpaired_leftovers
from lowercheck.compare.effects import trend_of
from lowercheck.compare.loosening import expected_of_a_new_pair, loosened, subject_of
from lowercheck.compare.narrowing import narrowed, narrowed_facts
from lowercheck.compare.rewrite_diff import rewrite_changes, rewrites_only_in
from lowercheck.policy.accepting import follows_neighbour
from lowercheck.policy.costs import COSTS
from lowercheck.policy.findings import findings_of
from lowercheck.policy.phrases import accepted_calls, known_failure_phrase, operator_in, pair_name
from lowercheck.policy.settings import Settings
from lowercheck.results import SERIOUS, Change, Comparison, Delta, Finding, Leftover, Quality, Report, Result

_CHANCE_ANSWERS = 2.5  # so that two close calls may flip
_CHANCE_DECIBELS = 6  # on stand-in data, where any edit may draw other random weights
_ONLY_CLOSE_CALLS = 20  # dB; above it only near ties flip, as between the colours of a picture


def compare(
    base: Report,
    head: Report,
    *,
    label: str,
    source: Literal["lowered", "saved"],
    registered: Collection[str],
    settings: Mapping[str, Settings] | None = None,
) -> Comparison:
    """Compare two judged reports.

    `registered` names all the pairs of the head's config: a pair that the head did not check is dropped
    only if it is not among them. `settings` has those of the base's pairs whose results do not.
    """
    before = {pair_name(result): result for result in base.results}
    unknown = set(base.not_checked) - before.keys()
    comparable = [result for result in head.results if pair_name(result) not in unknown]
    if head.results and not comparable:
        return Comparison(
            base=label, source=source, problem="the base's results leave out all of these pairs"
        )
    saved = {name: result.settings for name, result in before.items() if result.settings is not None}
    settings = {**(settings or {}), **saved}
    dropped = sorted({*before, *unknown} - set(registered))
    changes = []
    for result in comparable:
        name = pair_name(result)
        change = _changed(before[name], result) if name in before else _added(result)
        old = settings.get(name) if name in before else _expected_settings(result, settings, dropped)
        _compare_checks(change, before.get(name), result, old)
        if change != _unchanged(result):
            changes.append(change)
    for name in dropped:
        model, _, target = name.rpartition("/")
        status = before[name].status if name in before else None
        changes.append(Change(model=model, target=target, kind="dropped", base_status=status))
    for change in changes:
        change.trend = trend_of(change)
    uncompared = sorted(unknown & set(map(pair_name, head.results)))
    return Comparison(
        base=label, source=source, base_versions=base.versions, uncompared=uncompared, changes=changes
    )


def _unchanged(head: Result) -> Change:
    return Change(model=head.model, target=head.target, base_status=head.status, head_status=head.status)


def _added(head: Result) -> Change:
    _, new = unpaired_leftovers([], head.leftovers)
    change = Change(model=head.model, target=head.target, kind="added", head_status=head.status)
    change.new_leftovers, change.new_findings = new, _new_findings([], head)
    return change


def _changed(base: Result, head: Result) -> Change:
    change = _unchanged(head)
    change.base_status = base.status
    fixed, new = unpaired_leftovers(base.leftovers, head.leftovers)
    if base.partitions is not None:
        change.new_leftovers = new
    if head.partitions is not None:
        change.fixed_leftovers = fixed
    if base.error is None:
        change.rewrites_started = rewrites_only_in(head, base)
    if head.error is None:
        change.rewrites_stopped = rewrites_only_in(base, head)
    if not (base.error or head.error):
        change.rewrites = list(rewrite_changes(base, head))
    if base.numerics.status != head.numerics.status:
        change.base_numerics, change.head_numerics = base.numerics.status, head.numerics.status
    evidence = base.numerics.recorded_evidence, head.numerics.recorded_evidence
    finished = not (base.did_not_finish or head.did_not_finish)
    if finished and None not in evidence and evidence[0] != evidence[1]:
        change.base_evidence, change.head_evidence = evidence
    change.new_findings = _new_findings(findings_of(base), head)
    for key, cost in COSTS.items():
        if (then := cost.of(base)) is not None and (now := cost.of(head)) is not None and then != now:
            change.deltas[key] = Delta(base=then, head=now)
    if base.numerics.quality and head.numerics.quality:
        _add_noise_margins(change.deltas, base.numerics.quality, head.numerics.quality)
    return change


def _add_noise_margins(deltas: dict[str, Delta], base: Quality, head: Quality) -> None:
    """Figures on quality depend on the data and on what the outputs mean."""
    is_realistic = base.is_realistic or head.is_realistic
    if not is_realistic or min(base.centred_snr or 0, head.centred_snr or 0) >= _ONLY_CLOSE_CALLS:
        deltas.pop("agreement", None)
    is_same_data = (base.calls, base.on_samples) == (head.calls, head.on_samples)
    unlike = None if is_same_data else "on other samples"
    if agreement := deltas.get("agreement"):
        agreement.noise, agreement.unlike = _CHANCE_ANSWERS / min(base.answers, head.answers), unlike
    if snr := deltas.get("snr"):
        snr.noise = 0 if is_realistic else _CHANCE_DECIBELS
        snr.unlike = unlike if base.last_ops == head.last_ops else "of other outputs"


def _new_findings(base: list[Finding], head: Result) -> dict[str, str]:
    """Leftovers are compared call by call instead."""
    before, now = (
        [one for one in side if one.level in SERIOUS and not one.leftovers]
        for side in (base, findings_of(head))
    )
    more = Counter(one.kind for one in now) - Counter(one.kind for one in before)
    return {one.kind: ", ".join(one.brief) or one.message for one in now if one.kind in more}


def _compare_checks(change: Change, base: Result | None, head: Result, old: Settings | None) -> None:
    accepted = list(_newly_accepted(base, head))
    less = list(narrowed_facts(base, head)) if base else []
    if old is not None and head.settings is not None:
        accepted += loosened(old, head.settings)
        less += narrowed(old, head.settings, inputs_known=bool(base and base.methods and head.methods))
    change.newly_accepted, change.narrowed = list(dict.fromkeys(accepted)), list(dict.fromkeys(less))


def _expected_settings(head: Result, settings: Mapping[str, Settings], dropped: Sequence[str]) -> Settings:
    """What an added pair is held against: the pair that it was renamed from, or else the usual settings."""
    own = head.settings or {}
    usual = expected_of_a_new_pair(own, settings.values())
    renamed = (settings[name] for name in dropped if name in settings)
    return next((old for old in renamed if subject_of(old) == subject_of(own)), usual)


def _newly_accepted(base: Result | None, head: Result) -> Iterator[str]:
    """What the results show, which needs no config from the base."""
    _, new = unpaired_leftovers(_accepted(base) if base else [], _accepted(head))
    calls: Counter[tuple[str, str, str]] = Counter()
    for leftover in new:
        calls[leftover.op, leftover.module, leftover.accepted_by or "allow"] += leftover.count
    for (op, module, by), count in sorted(calls.items()):
        yield accepted_calls(count, operator_in(op, module), by)
    if head.known_failure is not None and (base is None or base.known_failure is None):
        yield known_failure_phrase(head.known_failure)


def _accepted(result: Result) -> list[Leftover]:
    return [one for one in result.leftovers if one.accepted and not follows_neighbour(one)]
