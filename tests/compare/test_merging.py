from itertools import permutations

import pytest
from tests.policy.builders import fact, judged, left

from lowercheck.compare.merging import merge
from lowercheck.errors import LowercheckError
from lowercheck.results import Change, Comparison, Report, Shard


def part(*models, **fields):
    return Report(results=[judged(fact(model=model)) for model in models], **fields)


def shard(index, count, *models, plan="p", **fields):
    return part(*models, shard=Shard(index=index, count=count, plan=plan), **fields)


def test_shards_give_one_report_in_any_order():
    shards = [shard(1, 3, "c", "a", notes=["n"]), shard(2, 3, notes=["n"]), shard(3, 3, "b")]
    for order in permutations(shards):
        assert merge(order) == part("a", "b", "c", notes=["n"])


def test_one_failing_shard_fails_the_run():
    failing = shard(2, 2)
    failing.results = [judged(fact(left()))]
    assert not merge([shard(1, 2, "a"), failing]).passed


def test_empty_shards_are_no_pass():
    assert not merge([shard(1, 2), shard(2, 2)]).passed


def test_runs_of_different_pairs_complete_each_other():
    a, b = part("a", not_checked=["b/vulkan", "c/vulkan"]), part("b", not_checked=["a/vulkan", "c/vulkan"])
    assert merge([a, b]).not_checked == ["c/vulkan"]


@pytest.mark.parametrize(
    ("reports", "error"),
    [
        ([], "no results"),
        ([shard(1, 2, "a")], "shard 2/2 is missing"),
        ([shard(2, 10**18, "a")], r"shards 1/\d+, 3/.* more are missing"),
        ([shard(1, 2), shard(1, 2)], "more than once"),
        ([shard(1, 2), shard(2, 3)], "different runs"),
        ([shard(1, 2), shard(2, 2, plan="q")], "different runs"),
        ([shard(1, 2), part("a")], "not split"),
        ([part("a"), part("a")], "overlap"),
        ([part("a", commit="1"), part("b", commit="2")], "different commits"),
        ([part("a"), part("b", config="other.yaml")], "different configs"),
    ],
)
def test_what_is_not_one_whole_run_is_an_error(reports, error):
    with pytest.raises(LowercheckError, match=error):
        merge(reports)


def test_different_versions_are_noted():
    (note,) = merge([part("a", versions={"torch": "2.14"}), part("b", versions={"torch": "2.15"})]).notes
    assert note.endswith("torch: 2.14, 2.15")


def test_a_dropped_pair_is_listed_once():
    dropped, added = (Change(model=kind, target="t", kind=kind) for kind in ("dropped", "added"))
    first = shard(1, 2, "a", comparison=Comparison(base="c", changes=[dropped]))
    second = shard(2, 2, "b", comparison=Comparison(base="c", changes=[added, dropped]))
    assert merge([first, second]).comparison == Comparison(base="c", changes=[added, dropped])


@pytest.mark.parametrize("other", [None, Comparison(base="d"), Comparison(base="c", problem="no config")])
def test_a_partial_comparison_does_not_claim_that_nothing_changed(other):
    merged = merge([part("a", comparison=Comparison(base="c")), part("b", comparison=other)])
    assert merged.comparison.problem
