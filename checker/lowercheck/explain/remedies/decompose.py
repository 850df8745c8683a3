"""An operator that the backend lacks may be a few that it has."""

import re
from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, operators_in_crash, troubles
from lowercheck.results import Result


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    # The parts of an operator would have the same dtypes as the whole.
    ops = [one.op for one in troubles(result) if not re.search("int64|64-bit", one.reason)]
    for op in dict.fromkeys([*operators_in_crash(result), *ops]):
        # Decompositions run before views become copies, so they never meet one.
        if op.startswith("aten.") and "_copy." not in op and op not in pair.pipeline.edge.decompose:
            yield Offer(
                title=f"decomposing {op}",
                settings={"edge": {"decompose": [op]}},
                cost=f"every call of {op} becomes several operators, which may be slower",
            )
