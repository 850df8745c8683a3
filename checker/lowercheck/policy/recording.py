"""What `lowercheck accept` records in the baseline, and what it cannot."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lowercheck.config.plan import Plan, Policy
from lowercheck.policy.accepting import accept, can_run, follows_neighbour
from lowercheck.policy.baseline import Baseline, PairRecord
from lowercheck.policy.failures import faults_of
from lowercheck.policy.phrases import calls_of, counted, no_kernel, pair_name
from lowercheck.policy.programs import with_current_names, with_programs
from lowercheck.results import Leftover, Result


def updated(baseline: Baseline, plan: Plan, facts: Sequence[Result]) -> tuple[Baseline, list[str]]:
    """A baseline that accepts what `facts` shows, and a line for each change and each thing that it cannot.

    `plan` is the whole config's. Pairs that are not in `facts` keep their entries, unless they are no
    longer registered. A pair that crashed can gain entries but loses none.
    """
    plan, baseline = with_programs(plan, facts), with_current_names(baseline, facts)
    policies = {pair.name: pair.policy for pair in plan.pairs}
    pairs = {
        name: record for name, record in baseline.pairs.items() if name in policies or plan.registers(name)
    }
    messages = [
        f"{name}: removed, as it is no longer registered" for name in baseline.pairs if name not in pairs
    ]
    for fact in facts:
        name = pair_name(fact)
        old = pairs.get(name, PairRecord())
        unallowed = [one for one in accept(fact.leftovers, policies[name], {}).leftovers if not one.accepted]
        new = _record(fact, unallowed, policies[name], old)
        if new != PairRecord():
            pairs[name] = new
        said = [*_differences(old, new), *_not_recorded(fact, unallowed, policies[name], old)]
        messages += [f"{name}: {message}" for message in said]
    return Baseline(pairs=pairs), messages


def _record(fact: Result, unallowed: Sequence[Leftover], policy: Policy, old: PairRecord) -> PairRecord:
    calls: Counter[tuple[str, str]] = Counter()
    for leftover in unallowed:
        if can_run(leftover, policy) and not follows_neighbour(leftover):
            calls[leftover.op, leftover.module] += leftover.count
    if not _stopped_early(fact):
        return PairRecord(
            partitions=fact.partitions, calls=dict(calls), file=fact.program.file if fact.program else None
        )
    partitions = max(
        (count for count in (old.partitions, fact.partitions) if count is not None), default=None
    )
    return PairRecord(partitions=partitions, calls=dict(calls | Counter(old.calls)), file=old.file)


def _stopped_early(fact: Result) -> bool:
    return fact.error is not None or fact.partitions is None


def _differences(old: PairRecord, new: PairRecord) -> Iterator[str]:
    for verb, more, fewer in (("accepted", new, old), ("no longer accepts", old, new)):
        for (op, module), count in sorted(more.calls_beyond(fewer).items()):
            yield f"{verb} {calls_of(count, op, module)}"
    if new.partitions is not None and new.partitions != old.partitions:
        before = "" if old.partitions is None else f", instead of {old.partitions}"
        yield f"recorded {counted(new.partitions, 'partition')}{before}"


def _not_recorded(
    fact: Result, unallowed: Sequence[Leftover], policy: Policy, old: PairRecord
) -> Iterator[str]:
    yield from map(no_kernel, sorted({one.op for one in unallowed if not can_run(one, policy)}))
    if _stopped_early(fact):
        kept = "" if old == PairRecord() else ", so its entries were kept"
        yield f"it did not lower{kept}; only `known_failure` in the config excuses a crash"
    for title in dict.fromkeys(fault.title for fault in faults_of(fact)):
        yield f"{title}; only `known_failure` in the config excuses that"
    for op in sorted({refusal.op for refusal in fact.refused}):
        yield f"{op} cannot be accepted: it is inside a delegate whose backend refuses it"
