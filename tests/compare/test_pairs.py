from collections import Counter

from hypothesis import given
from msgspec.structs import replace
from tests.policy.builders import SORT, TOPK, allow_lists, crashed, fact, facts, judged, left, seeded

from lowercheck.compare.pairs import compare
from lowercheck.config.plan import Allow, KnownFailure
from lowercheck.results import Delta, Estimates, Numerics, Report, Rewrite, Step


def comparison(base, head, registered=("m/vulkan",), not_checked=()):
    before = Report(results=base, not_checked=list(not_checked))
    return compare(before, Report(results=head), label="base", source="saved", registered=registered)


def change(base, head, **head_policy):
    found = comparison([judged(base)], [judged(head, **head_policy)]).changes
    return found[0] if found else None


def calls(leftovers):
    return Counter(one.op for one in leftovers for _ in range(one.count))


@seeded
@given(facts, allow_lists)
def test_moved_lines_are_no_change(one, allow):
    moved = fact(
        *(replace(old, line=old.line + 7, file="new.py") for old in one.leftovers), partitions=one.partitions
    )
    assert comparison([judged(one, allow=allow)], [judged(moved, allow=allow)]).changes == []


@seeded
@given(facts, facts)
def test_the_base_plus_the_new_is_the_head_plus_the_fixed(base, head):
    found = change(base, head)
    new, fixed = (found.new_leftovers, found.fixed_leftovers) if found else ([], [])
    assert calls(base.leftovers + new) == calls(head.leftovers + fixed)
    assert not {(one.op, one.module) for one in new} & {(one.op, one.module) for one in fixed}


@seeded
@given(facts, facts)
def test_undoing_a_change_fixes_what_it_added(base, head):
    forward, back = change(base, head), change(head, base)
    assert (forward and forward.new_leftovers) == (back and back.fixed_leftovers)


def test_the_new_call_is_the_one_whose_line_is_new():
    base = fact(left(line=5, code="old(x)"))
    head = fact(left(line=5, code="new(x)"), left(line=6, code="old(x)"))
    assert [one.code for one in change(base, head).new_leftovers] == ["new(x)"]


def test_a_renumbered_module_is_no_change_but_another_call_elsewhere_is():
    base = fact(left(module="layers.1", code="sort(x)"))
    assert change(base, fact(left(module="layers.2", code="sort(x)"))) is None
    found = change(base, fact(left(module="head", code="sort(y)")))
    assert (len(found.new_leftovers), len(found.fixed_leftovers)) == (1, 1)


def test_what_a_crash_hides_is_neither_fixed_nor_new():
    lowered = fact(left(), rewrites=[Rewrite(name="rms_norm")], pte_bytes=9)
    broke, mended = change(lowered, crashed()), change(crashed(), lowered)
    assert (broke.head_status, broke.fixed_leftovers, broke.rewrites_stopped) == ("error", [], [])
    assert (mended.base_status, mended.new_leftovers, mended.rewrites_started) == ("error", [], [])
    assert broke.deltas == mended.deltas == {}


def test_rewrites_numbers_and_costs():
    def lowered(size, rewrite, numbers):
        return fact(
            partitions=size,
            pte_bytes=100 * size,
            estimates=Estimates(sram_bytes=size, flash_bytes=7),
            steps=[Step(backend="VulkanBackend", bytes_in=4, bytes_out=6)] * size,
            rewrites=[Rewrite(name="Same"), Rewrite(name=rewrite)],
            numerics=Numerics(status=numbers),
        )

    found = change(lowered(1, "rms_norm", "match"), lowered(2, "Decompose", "partial"))
    assert (found.rewrites_stopped, found.rewrites_started) == (["rms_norm"], ["Decompose"])
    assert (found.base_numerics, found.head_numerics) == ("match", "partial")
    assert found.deltas == {
        "partitions": Delta(base=1, head=2),
        "pte_bytes": Delta(base=100, head=200),
        "boundary_bytes": Delta(base=10, head=20),
        "sram_bytes": Delta(base=1, head=2),
    }


def test_a_change_that_accepts_its_own_leftover_or_crash_says_so():
    found = change(fact(), fact(left(TOPK, 2)), allow=(Allow(),))
    assert (found.head_status, found.newly_accepted[0]) == ("pass", f"2 calls of {TOPK}, by `allow`")
    known = KnownFailure(reason="bug", stage="lower", pass_="FusePass", type="KeyError")
    assert change(fact(), crashed(), known_failures=(known,)).newly_accepted == ["a known failure: bug"]


def test_a_pair_that_either_side_left_out_is_neither_added_nor_dropped():
    base = [judged(fact(model=model)) for model in ("gone", "skipped")]
    head = [judged(fact(left(), model=model)) for model in ("new", "unknown")]
    registered = ["new/vulkan", "skipped/vulkan", "unknown/vulkan"]
    added, dropped = comparison(base, head, registered, not_checked=["unknown/vulkan"]).changes
    assert (added.model, added.kind, calls(added.new_leftovers)) == ("new", "added", {SORT: 1})
    assert (dropped.model, dropped.kind, dropped.base_status) == ("gone", "dropped", "pass")


def test_a_base_that_checked_none_of_the_pairs_is_a_problem():
    assert comparison([], [judged(fact())], not_checked=["m/vulkan"]).problem
