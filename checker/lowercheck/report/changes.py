"""The words for a whole change."""

from typing import NamedTuple

from lowercheck.compare.effects import TRENDS, Effect, effects_of
from lowercheck.policy.phrases import counted, listed, named
from lowercheck.report.rewrites import housekeeping_names
from lowercheck.results import Comparison, Report, Trend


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
        effects, counted_ = effects_of(change), {rewrite.name for rewrite in change.rewrites}
        for what, names in (("stopped", change.rewrites_stopped), ("started", change.rewrites_started)):
            untold = (name for name in names if name not in housekeeping and name not in counted_)
            # Bare names are worth a line only where nothing else tells what happened.
            if (shown := listed(map(named, untold))) and all(one.trend == "same" for one in effects):
                effects.append(Effect("same", f"rewrites that {what}: {shown}"))
        if effects:
            changes.append(PairChange(change.model, change.target, effects[0].trend, effects))
    return sorted(changes, key=lambda change: TRENDS.index(change.trend))


def overall(report: Report, changes: list[PairChange]) -> str | None:
    """One clause about the whole change, or None without a base."""
    if report.comparison is None or report.comparison.problem:
        return None
    worse, look, better = (sum(change.trend == trend for change in changes) for trend in TRENDS[:3])
    if worse:
        also = f" and {better:,} better" if better else ""
        also += f", and {look:,} more {'needs' if look == 1 else 'need'} a look" if look else ""
        return f"this change makes {counted(worse, 'pair')} worse{also}"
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
