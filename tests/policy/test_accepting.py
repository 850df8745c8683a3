from hypothesis import given
from tests.policy.builders import ADD, QUANTIZE, SORT, allow_lists, fact, facts, left, seeded

from lowercheck.config.plan import Allow, Policy
from lowercheck.policy.accepting import accept


def marks(leftovers, *allow, recorded=None, **policy):
    acceptance = accept(fact(*leftovers).leftovers, Policy(allow=allow, **policy), recorded or {})
    return [(one.count, one.accepted_by) for one in acceptance.leftovers]


def test_calls_past_the_count_keep_the_index_and_fail():
    assert marks([left(count=3)], Allow(op=SORT, count=2)) == [(1, None), (2, "allow")]


def test_allow_goes_before_the_baseline():
    found = marks([left(count=3)], Allow(op=SORT, count=1), recorded={(SORT, ""): 5})
    assert found == [(1, "allow"), (2, "baseline")]


def test_the_baseline_takes_names_literally():
    assert marks([left(module="head.0")], recorded={(SORT, "head"): 1, ("*", "head.0"): 1}) == [(1, None)]


def test_the_narrowest_entry_gives_the_reason():
    policy = Policy(allow=(Allow(reason="wide"), Allow(op=SORT, reason="narrow")))
    assert accept([left()], policy, {}).leftovers[0].accepted_reason == "narrow"


def test_quantise_nodes_follow_their_neighbour_and_knock_ons_do_not():
    leftovers = [
        left(),
        left(QUANTIZE, 2, role="quantize", cause=0),
        left(ADD, role="knock-on", cause=0),
        left(QUANTIZE, role="quantize", cause=2),
    ]
    assert marks(leftovers, Allow(op=SORT, count=1)) == [(1, "allow"), (2, "allow"), (1, None), (1, None)]


def test_a_quantise_node_without_a_neighbour_needs_an_entry():
    alone = [left(), left(QUANTIZE, role="quantize")]
    assert marks(alone, Allow(op=SORT)) == [(1, "allow"), (1, None)]
    assert marks(alone, Allow()) == [(1, "allow"), (1, "allow")]


def test_no_kernel_is_accepted_only_when_declared_or_taken():
    assert marks([left(kernel="none")], Allow(), recorded={(SORT, ""): 1}) == [(1, None)]
    assert marks([left(kernel="none")], kernels=("sort",)) == [(1, None)]
    assert marks([left(kernel="none")], Allow(), kernels=("sort",)) == [(1, "allow")]
    assert marks([left(kernel="none", taken_by="xnnpack")], Allow()) == [(1, "allow")]


def test_a_quantise_node_with_no_kernel_does_not_follow():
    leftovers = [left(), left(QUANTIZE, role="quantize", cause=0, kernel="none")]
    assert marks(leftovers, Allow()) == [(1, "allow"), (1, None)]


@seeded
@given(facts, allow_lists)
def test_no_call_is_lost_and_no_order_matters(one, allow):
    def accepted(leftovers, entries):
        marked = accept(leftovers, Policy(allow=entries), {}).leftovers
        assert sum(part.count for part in marked) == sum(part.count for part in leftovers)
        return sum(part.count for part in marked if part.accepted)

    assert accepted(one.leftovers, allow) == accepted(one.leftovers[::-1], allow[::-1])
    assert accepted(one.leftovers, allow) >= accepted(one.leftovers, allow[1:])


def test_overlapping_entries_accept_all_that_they_can_between_them():
    """If the first entry took the call that both match, the other call would fail."""
    leftovers = [left(module="head"), left(module="neck")]
    assert marks(leftovers, Allow(op=SORT, count=1), Allow(module="head", count=1)) == [(1, "allow")] * 2


def test_allow_leaves_the_baseline_the_call_that_it_recorded():
    leftovers = [left(module="head"), left(module="neck")]
    found = marks(leftovers, Allow(op=SORT, count=1), recorded={(SORT, "head"): 1})
    assert found == [(1, "baseline"), (1, "allow")]
