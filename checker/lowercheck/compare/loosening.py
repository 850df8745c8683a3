"""How a change to the config or the baseline makes the check easier to pass."""

from collections.abc import Iterator

from lowercheck.config.plan import Allow, Pipeline, Plan, Policy
from lowercheck.policy.phrases import accepted_calls, counted, known_failure_phrase, operator_in
from lowercheck.policy.records import Baseline, PairRecord


def loosened(
    base_plan: Plan, head_plan: Plan, base_baseline: Baseline, head_baseline: Baseline
) -> dict[str, list[str]]:
    """Phrases by pair name, for pairs that both plans have. Each completes "newly accepted: "."""
    before = {pair.name: pair for pair in base_plan.pairs}
    found = {}
    for pair in head_plan.pairs:
        if old := before.get(pair.name):
            phrases = [
                *_in_baseline(base_baseline.record(pair.name), head_baseline.record(pair.name)),
                *_in_policy(old.policy, pair.policy),
                *_in_numerics(old.pipeline, pair.pipeline),
            ]
            if phrases:
                found[pair.name] = list(dict.fromkeys(phrases))
    return found


def _in_baseline(base: PairRecord, head: PairRecord) -> Iterator[str]:
    for (op, module), count in sorted(head.calls_beyond(base).items()):
        yield accepted_calls(count, op, module, "baseline")
    if base.partitions is not None and _raised(max(base.partitions, 1), head.partitions):
        limit = (
            "any number of partitions" if head.partitions is None else counted(head.partitions, "partition")
        )
        yield f"{limit} in the baseline, up from {base.partitions:,}"


def _in_policy(base: Policy, head: Policy) -> Iterator[str]:
    allowed = _allowances(base.allow)
    for (op, module), count in _allowances(head.allow).items():
        if _raised(allowed.get((op, module), 0), count):
            amount = "any number of calls" if count is None else f"up to {counted(count, 'call')}"
            yield f"an `allow` entry for {amount} of {operator_in(op, '' if module == '*' else module)}"
    for pattern in head.kernels:
        if pattern not in base.kernels:
            yield f"the team's own kernel for {pattern}"
    for name in base.expect:
        if name not in head.expect:
            yield f"lowering without the rewrite {name}, which `expect` named"
    known = {(failure.stage, failure.pass_, failure.type) for failure in base.known_failures}
    for failure in head.known_failures:
        if (failure.stage, failure.pass_, failure.type) not in known:
            yield known_failure_phrase(failure.reason)
    for key, before, now in (
        ("max_partitions", base.max_partitions, head.max_partitions),
        ("max_size", base.max_pte_bytes, head.max_pte_bytes),
        ("max_sram", base.max_sram_bytes, head.max_sram_bytes),
    ):
        if _raised(before, now):
            yield (
                f"no `{key}`, which was {before:,}"
                if now is None
                else f"a `{key}` of {now:,}, up from {before:,}"
            )


def _in_numerics(base: Pipeline, head: Pipeline) -> Iterator[str]:
    if not base.numerics:
        return
    if not head.numerics:
        yield "any numbers, as the numeric check is turned off"
        return
    for key in ("relative", "absolute", "steps"):
        before, now = getattr(base.tolerance, key), getattr(head.tolerance, key)
        # The defaults depend on the target and the model, so a change from or to one may go either way.
        if before != now and (None in (before, now) or now > before):
            yield f"a `{key}` tolerance of {_spelt(now)}, instead of {_spelt(before)}"


def _spelt(tolerance: float | None) -> str:
    return "the default" if tolerance is None else f"{tolerance:g}"


def _allowances(allow: tuple[Allow, ...]) -> dict[tuple[str, str], int | None]:
    """Entries with the same patterns add up."""
    totals: dict[tuple[str, str], int | None] = {}
    for entry in allow:
        so_far = totals.get((entry.op, entry.module), 0)
        totals[entry.op, entry.module] = (
            None if so_far is None or entry.count is None else so_far + entry.count
        )
    return totals


def _raised(before: int | None, now: int | None) -> bool:
    """None is no limit."""
    return before is not None and (now is None or now > before)
