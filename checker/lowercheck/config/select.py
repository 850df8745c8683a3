"""Choosing the pairs of one run."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import xxhash

from lowercheck.backends import TARGETS
from lowercheck.config.names import folded, quoted, unknown
from lowercheck.config.plan import Pair, Plan
from lowercheck.errors import LowercheckError
from lowercheck.results import Shard


class Selection(NamedTuple):
    pairs: tuple[Pair, ...]  # in the config's order
    not_checked: list[str]  # left out by name; other shards' pairs are not among them
    shard: Shard | None


def select(
    plan: Plan, models: Sequence[str] = (), targets: Sequence[str] = (), shard: tuple[int, int] | None = None
) -> Selection:
    """No names mean all of them. Every name that is given must lead to a pair."""
    chosen_models = _chosen("model", models, (pair.model for pair in plan.pairs), str.lower)
    commands = {pair.model for pair in plan.pairs if pair.source.command} & chosen_models
    in_use = list(dict.fromkeys(pair.target for pair in plan.pairs if not pair.source.command))
    if commands:  # their targets are known only once they have run
        in_use += [target for target in targets if folded(target) not in map(folded, in_use)]
    for target in targets:
        if folded(target) in TARGETS and folded(target) not in in_use:
            raise LowercheckError(
                f"no model has the target {quoted(target)}; the config uses {', '.join(in_use)}"
            )
    chosen_targets = _chosen("target", targets, in_use, folded)
    pairs = tuple(
        pair
        for pair in plan.pairs
        if pair.model in commands or (pair.model in chosen_models and pair.target in chosen_targets)
    )

    if models and (unmatched := chosen_models - {pair.model for pair in pairs}):
        own = ", ".join(pair.target for pair in plan.pairs if pair.model == min(unmatched))
        raise LowercheckError(f"model {quoted(min(unmatched))} has none of these targets; it has {own}")
    if targets and not commands and (unmatched := chosen_targets - {pair.target for pair in pairs}):
        raise LowercheckError(f"none of these models has the target {quoted(min(unmatched))}")

    names = {pair.name for pair in pairs}
    not_checked = [pair.name for pair in plan.pairs if pair.name not in names]
    if shard is None:
        return Selection(pairs, not_checked, None)
    index, count = shard
    if not 1 <= index <= count:
        raise LowercheckError(f"there is no shard {index}/{count}: shards count from 1 to their number")
    shards = _shard_of_each({pair.model for pair in pairs}, count)
    return Selection(
        tuple(pair for pair in pairs if shards[pair.model] == index - 1),
        not_checked,
        Shard(index=index, count=count, plan=xxhash.xxh64_hexdigest("\n".join(sorted(names)).encode())),
    )


def _chosen(kind: str, given: Sequence[str], valid: Iterable[str], fold: Callable[[str], str]) -> set[str]:
    names = {fold(name): name for name in valid}
    for name in given:
        if fold(name) not in names:
            raise LowercheckError(unknown(kind, name, names.values()))
    return {names[fold(name)] for name in given} or set(names.values())


def _shard_of_each(models: set[str], count: int) -> dict[str, int]:
    """Share models out evenly. A model's pairs stay together, because they share its export.

    Each goes to the shard that its name hashes to, or to the next with room, so that adding a model
    moves few others away from their shard's cache, and the order in the config does not matter.
    """
    share, extra = divmod(len(models), count)
    loads: dict[int, int] = {}
    shards = {}
    for digest, model in sorted((xxhash.xxh64_intdigest(model.encode()), model) for model in models):
        shard = digest % count
        while loads.get(shard, 0) >= share + (extra > 0):
            shard = (shard + 1) % count
        loads[shard] = loads.get(shard, 0) + 1
        extra -= loads[shard] > share
        shards[model] = shard
    return shards
