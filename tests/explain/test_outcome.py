import pytest
from msgspec.structs import replace

from lowercheck.config.plan import Expect, Pair, Pipeline, Policy, Source
from lowercheck.explain.outcome import effect, new_kernels, objection, why_it_still_fails
from lowercheck.policy.expectations import expectation_findings
from lowercheck.results import Crash, Fault, Leftover, Numerics, PassRun, Refusal, Result, Rewrite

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


def faulty(*kinds, evidence="ran"):
    faults = [Fault(kind=kind, status="failed", title=f"it has {kind}") for kind in kinds]
    return replace(
        result(0), numerics=Numerics(status="failed" if kinds else "match", evidence=evidence, faults=faults)
    )


def test_a_fix_removes_a_fault_and_brings_no_other():
    assert objection(PAIR, faulty("a"), faulty()) is objection(PAIR, faulty("a", "b"), faulty("b")) is None
    assert "fixed: it has a" in effect(PAIR, faulty("a", "b"), faulty("b"))
    assert why_it_still_fails(faulty("b")) == ["it has b"]
    assert objection(PAIR, faulty("a"), faulty("a")) == "the run still fails"
    assert objection(PAIR, faulty("a", "b"), faulty("c")) == "it has c"
    assert "less of the numbers" in objection(
        PAIR, replace(faulty(), leftovers=result(1).leftovers), faulty(evidence="graph")
    )


def test_a_fix_loses_no_expected_rewrite_and_need_not_bring_one_back():
    pair = replace(PAIR, policy=Policy(expect=(Expect(name="X", count=8),)))

    def fused(leftovers, times):
        one = result(leftovers, rewrites=[Rewrite(name="X", added={"x": times})] if times else [])
        return replace(one, findings=list(expectation_findings(one, pair.policy.expect)))

    assert objection(pair, fused(2, 8), fused(0, 0)) == "the expected rewrite X did not happen"
    assert objection(pair, fused(2, 4), fused(0, 3)) == "the expected rewrite X happened 3 times, not 8"
    for before, after in ((0, 0), (4, 4), (4, 5), (9, 8)):
        assert objection(pair, fused(2, before), fused(0, after)) is None
    crashed = result(0, error=Crash(stage="lower", type="KeyError", message=""))
    assert objection(pair, crashed, fused(0, 4)) == "the expected rewrite X happened 4 times, not 8"
