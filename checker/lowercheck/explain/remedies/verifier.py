"""ExecuTorch's verifier stops at a graph that the backend or a CPU kernel may handle all the same."""

from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, operators_in_crash
from lowercheck.results import Result


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    if not result.error or result.error.type != "SpecViolationError":
        return
    edge = pair.pipeline.edge
    # The message goes on with advice that names other operators.
    outsiders = operators_in_crash(result)[:1] if "core aten" in result.error.message.lower() else []
    for op in outsiders:
        if op not in edge.core_aten_exceptions:
            yield Offer(
                title=f"an exception for {op}",
                settings={"edge": {"core_aten_exceptions": [op]}},
                cost=f"{op} is outside the core set, so a later release may not handle it",
            )
    if not outsiders and edge.check_ir_validity is not False:
        yield Offer(
            title="no check of the edge graph",
            settings={"edge": {"check_ir_validity": False}},
            cost="an operator with dtypes that its kernel refuses then fails only when the program runs",
        )
