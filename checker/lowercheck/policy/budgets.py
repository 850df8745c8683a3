"""Limits on a pair's costs, and the least evidence that passes."""

from collections.abc import Iterator
from typing import NamedTuple

from lowercheck.backends import BACKENDS
from lowercheck.config.plan import Pair
from lowercheck.policy.costs import COSTS
from lowercheck.results import EVIDENCE, Evidence, Finding, Result


class Budget(NamedTuple):
    """Its key in the config is `max_KIND`, and its field in a `Policy` is `max_COST`."""

    kind: str
    cost: str
    figure: str
    brief: str
    estimated: bool = False  # only some backends have the figure


BUDGETS = (
    Budget("partitions", "partitions", "the partition count is {:,}", "too many partitions"),
    Budget("size", "pte_bytes", "the .pte is {:,} bytes", "too large"),
    Budget("memory", "memory_bytes", "the program plans {:,} bytes of memory", "too much memory"),
    Budget("sram", "sram_bytes", "Vela estimates {:,} bytes of SRAM", "too much SRAM", estimated=True),
    Budget("cycles", "cycles", "Vela estimates {:,} cycles", "too many cycles", estimated=True),
)
_HAS = {
    "none": "nothing was compared with the model",
    "graph": "only the rewritten graph was compared with the model",
    "simulated": "the program was only simulated",
}


def budget_findings(result: Result, pair: Pair) -> Iterator[Finding]:
    """A budget that cannot be measured fails, unless a crash or the backend explains that."""
    estimates = result.estimates is not None or any(
        BACKENDS[one.backend].has_estimates for one in pair.pipeline.partitioners
    )
    for kind, cost, figure, brief, estimated in BUDGETS:
        limit, value = getattr(pair.policy, f"max_{cost}"), COSTS[cost].of(result)
        if limit is None or (value is not None and value <= limit):
            continue
        if value is not None:
            message = f"{figure.format(value)}, over the `max_{kind}` of {limit:,}"
            yield Finding(level="error", kind=kind, message=message, brief={brief: 0})
        elif result.error or (estimated and not estimates):
            why = "the pair did not lower" if result.error else "this target has no such estimate"
            yield Finding(level="note", kind=kind, message=f"`max_{kind}` was not checked: {why}")
        else:
            message = f"`max_{kind}` could not be checked: lowering gave no figure for {COSTS[cost].name}"
            yield Finding(level="error", kind=kind, message=message, brief={"budget not measured": 0})


def evidence_findings(result: Result, required: Evidence) -> Iterator[Finding]:
    numerics = result.numerics
    if EVIDENCE.index(numerics.evidence) >= EVIDENCE.index(required):
        return
    if result.did_not_finish:
        yield Finding(level="note", kind="evidence", message=f"`require: {required}` was not met")
        return
    why = f": {numerics.reason}" if numerics.reason and numerics.status != "mismatch" else ""
    message = f"the config has `require: {required}`, but {_HAS[numerics.evidence]}{why}"
    yield Finding(level="error", kind="evidence", message=message, brief={"too little evidence": 0})


def partition_growth(result: Result, recorded: int | None) -> Iterator[Finding]:
    # The first partition of a model that ran wholly on the CPU is progress.
    if recorded is not None and result.partitions is not None and result.partitions > max(recorded, 1):
        message = (
            f"{result.partitions} partitions, up from {recorded} in the baseline; "
            "if that is intended, run `lowercheck accept`"
        )
        yield Finding(level="error", kind="partitions", message=message, brief={"too many partitions": 0})
