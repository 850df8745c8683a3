"""Notes on exemptions that are no longer needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from lowercheck.config.patterns import allow_matches
from lowercheck.config.plan import Plan, Policy
from lowercheck.policy.baseline import Baseline, Calls
from lowercheck.policy.known_failures import no_longer_happens
from lowercheck.policy.phrases import calls_of, counted, nearest_hint, operator_in
from lowercheck.results import Result

Entry = TypeVar("Entry")


def unused_in_config(plan: Plan, results: Mapping[str, Result]) -> Iterator[str]:
    """An entry that pairs share is unused only when every one of them shows that it is."""
    for entry, sharers in _fully_checked(plan, results, lambda policy: policy.allow):
        leftovers = [leftover for result in sharers for leftover in result.leftovers]
        partitioned = all(result.partitions is not None for result in sharers)
        if partitioned and not any(allow_matches(entry, leftover) for leftover in leftovers):
            what = operator_in(entry.op, "" if entry.module == "*" else entry.module)
            failing = {leftover.op for leftover in leftovers if not leftover.accepted}
            hint = "" if entry.op in failing else nearest_hint(entry.op, failing)
            yield f"{plan.path.name}:{entry.line}: the `allow` entry for {what} matches nothing{hint}"
    for failure, sharers in _fully_checked(plan, results, lambda policy: policy.known_failures):
        if all(no_longer_happens(failure, result) for result in sharers):
            yield (
                f"{plan.path.name}:{failure.line}: this `known_failure` no longer happens "
                f"and can be removed: {failure.reason}"
            )


def unused_in_baseline(
    plan: Plan, baseline: Baseline, results: Mapping[str, Result], spare: Mapping[str, Calls]
) -> Iterator[str]:
    """One note a pair. A pair that crashed proves nothing, and `accept` would keep its entries."""
    if not plan.baseline:
        return
    registered = {pair.name for pair in plan.pairs}
    for name, record in baseline.pairs.items():
        if name not in registered and not plan.registers(name):
            yield f"{plan.baseline.name}: {name} is no longer registered; `lowercheck accept` removes it"
            continue
        result = results.get(name)
        if result is None or result.error or result.partitions is None:
            continue
        unneeded = [calls_of(count, op, module) for (op, module), count in spare[name].items()]
        if record.partitions is not None and result.partitions < record.partitions:
            unneeded.append(counted(record.partitions - result.partitions, "partition"))
        if len(unneeded) > 4:
            unneeded[3:] = [f"and {len(unneeded) - 3} more entries"]
        if unneeded:
            yield (
                f"{plan.baseline.name}: {name} no longer needs {', '.join(unneeded)}; "
                "`lowercheck accept` tightens the baseline"
            )


def _fully_checked(
    plan: Plan, results: Mapping[str, Result], entries_of: Callable[[Policy], Iterable[Entry]]
) -> Iterator[tuple[Entry, list[Result]]]:
    """Each entry whose pairs were all checked, with their results."""
    sharers: dict[Entry, list[str]] = defaultdict(list)
    for pair in plan.pairs:
        for entry in entries_of(pair.policy):
            sharers[entry].append(pair.name)
    for entry, names in sharers.items():
        if all(name in results for name in names):
            yield entry, [results[name] for name in names]
