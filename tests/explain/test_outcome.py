import pytest
from msgspec.structs import replace

from lowercheck.config.plan import Pair, Pipeline, Policy, Source
from lowercheck.explain.outcome import new_kernels, objection
from lowercheck.results import Finding, Leftover, Numerics, PassRun, Refusal, Result

PAIR = Pair(model="m", target="t", source=Source(), pipeline=Pipeline(partitioners=()))
PASSES = [PassRun(name=name, stage="backend") for name in ("Early", "Middle", "Late")]


def result(leftovers, status="match", through="Middle", kernel="portable", **more):
    left = [Leftover(op="aten.sort.default", count=leftovers, kernel=kernel)] if leftovers else []
    numerics = Numerics(status=status, checked_through=through)
    return Result(
        model="m", target="t", partitions=1, leftovers=left, numerics=numerics, passes=PASSES, **more
    )


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (result(2), result(2), "no change"),
        (result(2), result(3), "no better"),
        (result(2), result(0, "mismatch"), "go wrong"),
        (result(2), result(0, "partial"), "less of the numbers"),
        (result(2, "partial"), result(0, "skipped"), "less of the numbers"),
        (result(2, "partial"), result(0, "partial", "Early"), "less of the numbers"),
        (result(0, "mismatch"), result(0, "partial", "Early"), "less of the numbers"),
        (result(0, "mismatch"), result(0, "skipped"), "less of the numbers"),
        (result(2, kernel="none"), result(1, kernel="none"), "would not load"),
        (result(2), result(0, refused=[Refusal(op="aten.add.Tensor", reason="")]), "refuses"),
        (result(2), result(0, findings=[Finding(level="error", kind="expect", message="no X")]), "no X"),
    ],
)
def test_what_is_no_fix(before, after, words):
    assert words in objection(PAIR, before, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (result(2), result(1)),
        (result(2, "partial"), result(1, "partial", "Late")),
        (result(0, "mismatch"), result(3)),
        (result(1, kernel="none"), result(3)),
    ],
)
def test_what_is_a_fix(before, after):
    assert objection(PAIR, before, after) is None


def test_a_kernel_that_the_team_links_lets_the_program_load():
    pair = replace(PAIR, policy=Policy(kernels=("aten.sort.*",)))
    assert objection(pair, result(2, kernel="none"), result(1, kernel="none")) is None


def test_a_kernel_library_that_becomes_necessary_is_a_cost():
    assert "aten.sort.default" in new_kernels(result(2), result(1, kernel="other"))[0]
    assert new_kernels(result(2, kernel="other"), result(1, kernel="other")) == []
