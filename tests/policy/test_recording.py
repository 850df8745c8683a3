from hypothesis import given
from msgspec.structs import replace
from tests.policy.builders import (
    ADD,
    CRASH,
    QUANTIZE,
    SORT,
    TOPK,
    allow_lists,
    crashed,
    fact,
    facts,
    judged,
    left,
    leftovers,
    plan,
    seeded,
)

from lowercheck.config.plan import Allow
from lowercheck.policy.baseline import Baseline, PairRecord
from lowercheck.policy.recording import updated
from lowercheck.policy.verdicts import judge

OLD = PairRecord(partitions=2, calls={(TOPK, "head"): 1})


def recorded(one, **policy):
    return updated(Baseline(), plan(**policy), [one])[0]


@seeded
@given(facts, allow_lists)
def test_what_was_accepted_passes_with_nothing_to_spare(one, allow):
    baseline = recorded(one, allow=allow)
    (result,), notes = judge(plan(allow=allow), [one], baseline)
    assert result.status == "pass"
    assert not [note for note in notes if "baseline" in note]
    assert updated(baseline, plan(allow=allow), [one]) == (baseline, [])


@seeded
@given(facts, allow_lists)
def test_moved_lines_still_pass(one, allow):
    moved = [replace(leftover, line=99, code="c(x)") for leftover in reversed(one.leftovers)]
    baseline = recorded(one, allow=allow)
    assert judged(fact(*moved, partitions=one.partitions), baseline, allow=allow).status == "pass"


@seeded
@given(facts, leftovers)
def test_one_more_of_anything_fails_by_just_that_much(one, extra):
    result = judged(fact(*one.leftovers, extra, partitions=one.partitions), recorded(one))
    assert result.status == "fail"
    assert sum(leftover.count for leftover in result.leftovers if not leftover.accepted) == extra.count


def test_records_knock_ons_but_not_what_is_allowed_or_follows_a_neighbour():
    one = fact(left(), left(ADD, role="knock-on", cause=0), left(QUANTIZE, role="quantize", cause=1))
    assert recorded(one, allow=(Allow(op=SORT),)).pairs["m/vulkan"].calls == {(ADD, ""): 1}


def test_an_operator_with_no_kernel_is_not_recorded_unless_declared():
    one = fact(left(kernel="none"))
    baseline, messages = updated(Baseline(), plan(), [one])
    assert baseline.pairs["m/vulkan"].calls == {}
    assert f"m/vulkan: {SORT} cannot be accepted" in messages[-1]
    assert recorded(one, kernels=(SORT,)).pairs["m/vulkan"].calls == {(SORT, ""): 1}


def test_a_subset_keeps_other_registered_pairs():
    old = Baseline(pairs={"a/vulkan": OLD, "b/vulkan": OLD, "gone/vulkan": OLD})
    new, messages = updated(old, plan("a", "b"), [fact(left(), model="a")])
    assert new.pairs == {"a/vulkan": PairRecord(partitions=1, calls={(SORT, ""): 1}), "b/vulkan": OLD}
    assert messages == [
        "gone/vulkan: removed, as it is no longer registered",
        f"a/vulkan: accepted 1 call of {SORT}",
        f"a/vulkan: no longer accepts 1 call of {TOPK} in head",
        "a/vulkan: recorded 1 partition, instead of 2",
    ]


def test_a_crash_erases_nothing():
    old = Baseline(pairs={"m/vulkan": OLD})
    assert updated(old, plan(), [crashed()])[0] == old
    assert updated(Baseline(), plan(), [crashed()])[0] == Baseline()
    late, _ = updated(old, plan(), [fact(left(), error=CRASH)])
    assert late.pairs["m/vulkan"] == PairRecord(partitions=2, calls={(TOPK, "head"): 1, (SORT, ""): 1})
