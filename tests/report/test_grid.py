import pytest
from tests.report.samples import crashed, leftover, result

from lowercheck.report.grid import cell, grids
from lowercheck.results import Finding, Numerics


@pytest.mark.parametrize(
    ("pair", "headline"),
    [
        (result(leftover(accepted=True, count=2)), "pass, 2 accepted"),
        (result(leftover(kernel="none"), leftover(role="quantize", cause=0)), "1 leftover, will not load"),
        (result(status="fail", numerics=Numerics(status="mismatch")), "wrong numbers"),
        (
            result(
                status="fail", findings=[Finding(level="error", kind="a", message="", brief={"thing": 1})] * 2
            ),
            "2 things",
        ),
        (result(status="fail", findings=[Finding(level="error", kind="new", message="")]), "new"),
        (crashed(), "did not lower"),
        (crashed(status="pass", known_failure="upstream"), "known failure"),
    ],
)
def test_headlines(pair, headline):
    assert cell(pair).headline == headline


def test_only_unusual_facts_are_shown():
    assert cell(result()).facts == ["ran"]
    unusual = result(partitions=2, numerics=Numerics(status="partial", evidence="graph"))
    assert cell(unusual).facts == ["graph only", "partly checked", "2 partitions"]


def test_many_targets_make_several_tables():
    pairs = [result(target=f"t{number}") for number in range(7)] + [result(model="b", target="t1")]
    first, second = grids(pairs)
    assert [one is not None for one in first.rows[1].cells] == [False, True, False, False, False, False]
    assert (second.targets, [row.model for row in second.rows]) == (["t6"], ["detector"])
