"""What a pair is checked under, as flat text that its result keeps, so that two runs can be compared.

Every setting that is not at its default is listed, unless it is named here as one that only changes the
program. So a new key is compared without anyone having to remember it.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from lowercheck.config.plan import Pair
from lowercheck.policy.baseline import PairRecord
from lowercheck.policy.budgets import BUDGETS
from lowercheck.policy.phrases import operator_in

Settings = dict[str, str]
ANY = "any"
DIGEST = "#"  # starts a value that is long or may be private, such as a command

# What these do shows in the findings and the costs.
_OF_THE_PROGRAM = (
    *("model", "target", "line", "timeout", "passes", "setup", "edge", "emit", "per_program"),
    *("export.strict", "export.int32_inputs"),
    *("quantize.weights", "quantize.activations", "quantize.per_channel"),
)
_ENTRY_BY_ENTRY = ("allow", "kernels", "expect", "known_failures", "partitioners", "source.methods")
_SPELLINGS = {f"max_{budget.cost}": f"max_{budget.kind}" for budget in BUDGETS}
_LONGEST_VALUE = 80


def settings_of(pair: Pair, record: PairRecord) -> Settings:
    """A key with a space is one entry of a list: the list's name, then what the entry is about."""
    return dict([*_flat(pair, ""), *_entries(pair, record)])


def _flat(value: object, key: str) -> Iterator[tuple[str, str]]:
    if key in _OF_THE_PROGRAM or key in _ENTRY_BY_ENTRY or key.endswith(".line"):
        return
    if isinstance(value, Struct):
        prefix = "" if key in ("", "pipeline", "policy") else f"{key}."
        for field in msgspec.structs.fields(value):
            if (inner := getattr(value, field.name)) != field.default:
                yield from _flat(inner, prefix + field.name.rstrip("_"))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}".replace(" ", "_"))
    elif value not in ((), []):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        is_plain = isinstance(value, str | int | float) and " " not in text and len(text) <= _LONGEST_VALUE
        yield _SPELLINGS.get(key, key), text if is_plain else _digest(value)


def _entries(pair: Pair, record: PairRecord) -> Iterator[tuple[str, str]]:
    policy = pair.policy
    allowed: Counter[str] = Counter()
    unlimited = set()
    for entry in policy.allow:  # entries with the same patterns add up
        key = f"allow {operator_in(entry.op, '' if entry.module == '*' else entry.module)}"
        allowed[key] += entry.count or 0
        unlimited |= {key} if entry.count is None else set()
    yield from ((key, ANY if key in unlimited else str(count)) for key, count in allowed.items())
    yield from ((f"baseline {operator_in(*names)}", str(count)) for names, count in record.calls.items())
    if record.partitions is not None:
        yield "baseline.max_partitions", str(max(record.partitions, 1))
    yield from ((f"kernels {pattern}", ANY) for pattern in policy.kernels)
    for expected in sorted(policy.expect, key=lambda one: one.count):
        yield f"expect {expected.name}", str(expected.count)
    alike: Counter[str] = Counter()
    for known in policy.known_failures:
        alike[key := f"known_failure {known.stage} {known.pass_} {known.type}"] += 1
        yield f"{key} {alike[key]}", known.reason
    for number, partitioner in enumerate(() if pair.source.command else pair.pipeline.partitioners):
        yield from _flat(partitioner, "source" + ".then" * number)
    for name, inputs in pair.source.methods.items():
        yield f"method {name}", _digest([one.shape for one in inputs])
        if ranges := [one.range for one in inputs if one.range]:
            yield f"range {name}", _digest(ranges)


def _digest(value: object) -> str:
    return DIGEST + hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:12]
