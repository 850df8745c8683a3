"""What a baseline holds."""

from collections import Counter

from msgspec import Struct

# How many calls are accepted, by the exact names of the operator and of its module.
Calls = dict[tuple[str, str], int]


class PairRecord(Struct, frozen=True, kw_only=True):
    partitions: int | None = None
    calls: Calls = {}
    file: str | None = None  # by which a command's program is known when its target changes

    def calls_beyond(self, other: "PairRecord") -> Calls:
        return Counter(self.calls) - Counter(other.calls)


class Baseline(Struct, frozen=True, kw_only=True):
    pairs: dict[str, PairRecord] = {}  # by "model/target"

    def record(self, pair: str) -> PairRecord:
        return self.pairs.get(pair, PairRecord())
