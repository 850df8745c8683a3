"""Arm's own passes that narrow int64. Its pipeline runs them only as part of quantisation."""

from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, backend_of, clues
from lowercheck.results import Result

_PASSES = [
    f"executorch.backends.arm._passes:{name}"
    for name in (
        "ConvertInt64ConstOpsToInt32Pass",
        "ConvertInt64OutputOpsToInt32Pass",
        "InsertInt32CastsAfterInt64PlaceholdersPass",
    )
]


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    missing = [name for name in _PASSES if name not in pair.pipeline.passes]
    is_float_arm = backend_of(pair) in ("tosa", "ethos-u") and not pair.pipeline.quantize
    if missing and is_float_arm and "int64" in clues(result):
        yield Offer(
            title="Arm's int64 passes",
            settings={"passes": missing},
            cost="integers become int32 with no check for overflow, and an int64 output may become int32",
        )
