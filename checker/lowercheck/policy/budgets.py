"""Limits on a pair's partitions, size and SRAM."""

from collections.abc import Iterator

from lowercheck.config.plan import Policy
from lowercheck.policy.phrases import counted
from lowercheck.results import Finding, Result


def budget_findings(result: Result, policy: Policy) -> Iterator[Finding]:
    """An error for each budget that is exceeded, and a note for each that cannot be checked."""
    sram = result.estimates.sram_bytes if result.estimates else None
    no_sram = "the pair did not lower" if result.error else "there is no SRAM estimate for this program"
    budgets = (
        ("partitions", policy.max_partitions, result.partitions, "the pair did not get as far as partitions"),
        ("size", policy.max_pte_bytes, result.pte_bytes, "no program was emitted"),
        ("sram", policy.max_sram_bytes, sram, no_sram),
    )
    for kind, limit, value, why_unknown in budgets:
        if limit is None:
            continue
        if value is None:
            yield Finding(level="note", kind=kind, message=f"`max_{kind}` was not checked: {why_unknown}")
        elif value > limit:
            message = f"{_measured(kind, value)}, over the `max_{kind}` of {limit:,}"
            yield Finding(level="error", kind=kind, message=message)


def partition_growth(result: Result, recorded: int | None) -> Iterator[Finding]:
    # The first partition of a model that ran wholly on the CPU is progress.
    if recorded is not None and result.partitions is not None and result.partitions > max(recorded, 1):
        message = (
            f"{result.partitions} partitions, up from {recorded} in the baseline; "
            "if that is intended, run `lowercheck accept`"
        )
        yield Finding(level="error", kind="partitions", message=message)


def _measured(kind: str, value: int) -> str:
    if kind == "partitions":
        return counted(value, "partition")
    return f"the .pte is {value:,} bytes" if kind == "size" else f"Vela estimates {value:,} bytes of SRAM"
