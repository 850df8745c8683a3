import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from tests.policy.builders import CRASH, crashed, fact, judged, left, messages, seeded

from lowercheck.config.plan import KnownFailure
from lowercheck.results import Fault, Numerics, Rewrite

KNOWN = KnownFailure(reason="upstream bug", stage="lower", pass_="FusePass", type="KeyError")
WRONG_NUMBERS = KnownFailure(reason="drops a clamp", stage="numerics", pass_="FoldPass")


def test_the_named_crash_passes_and_stays_in_the_result():
    result = judged(crashed(), known_failures=(KNOWN,))
    assert (result.status, result.known_failure, result.error) == ("pass", "upstream bug", CRASH)


@pytest.mark.parametrize(
    "other", [{"stage": "emit"}, {"pass_": "Other"}, {"pass_": None}, {"type": "OSError"}]
)
def test_another_crash_is_an_error_with_the_entry_that_would_fit(other):
    result = judged(crashed(), known_failures=(replace(KNOWN, **other),))
    assert result.status == "error"
    assert messages(result)[0].endswith("{stage: lower, pass: FusePass, type: KeyError}")


def test_a_time_out_needs_no_pass():
    timed_out = fact(partitions=None, error=replace(CRASH, type="Timeout"))
    assert judged(timed_out, known_failures=(replace(KNOWN, pass_=None, type="Timeout"),)).status == "pass"


def test_leftovers_found_before_a_known_crash_still_fail():
    assert judged(fact(left(), error=CRASH), known_failures=(KNOWN,)).status == "fail"


@pytest.mark.parametrize(
    ("where", "status"),
    [
        ({"pass_": "FoldPass"}, "pass"),
        ({"span": ["A", "FoldPass"]}, "pass"),
        ({"pass_": "A"}, "fail"),
        ({}, "fail"),
    ],
)
def test_a_mismatch_is_matched_by_its_pass(where, status):
    one = fact(numerics=Numerics(status="mismatch", **where))
    assert judged(one, known_failures=(WRONG_NUMBERS,)).status == status


def test_a_crash_and_a_mismatch_need_an_entry_each():
    both = crashed(numerics=Numerics(status="mismatch", pass_="FoldPass"))
    assert judged(both, known_failures=(KNOWN,)).status == "error"
    assert judged(both, known_failures=(WRONG_NUMBERS,)).status == "error"
    assert judged(both, known_failures=(KNOWN, WRONG_NUMBERS)).status == "pass"


def faulty(*faults):
    status = "mismatch" if any(fault.status == "mismatch" for fault in faults) else "failed"
    return fact(numerics=Numerics(status=status, faults=list(faults)), rewrites=[Rewrite(name="FoldPass")])


def fault(kind="numbers", **fields):
    return Fault(
        kind=kind, title=kind, status="failed" if kind in ("abort", "timeout") else "mismatch", **fields
    )


def entry(**fields):
    return KnownFailure(**{"reason": "known", "stage": "numerics"} | fields)


@pytest.mark.parametrize(
    ("faults", "entries", "excused"),
    [
        ([fault("abort")], [entry()], [False]),
        ([fault("abort")], [entry(type="abort")], [True]),
        ([fault("timeout", pass_="A")], [entry(type="timeout")], [True]),
        ([fault(pass_="FoldPass"), fault(pass_="A")], [WRONG_NUMBERS], [True, False]),
        ([fault(pass_="FoldPass"), fault("abort")], [WRONG_NUMBERS], [True, False]),
        ([fault(pass_="FoldPass")] * 2, [WRONG_NUMBERS], [True, True]),
        ([fault(pass_="the runtime")] * 2, [entry(pass_="the runtime")], [True, False]),
        ([fault(), fault("lost-start-value")], [entry()], [True, False]),
        ([fault(), fault("lost-start-value")], [entry(), entry(type="numbers")], [True, True]),
    ],
)
def test_an_entry_excuses_one_cause(faults, entries, excused):
    result = judged(faulty(*faults), known_failures=tuple(entries))
    assert [one.known_failure is not None for one in result.numerics.faults] == excused
    assert (result.status == "pass") == (result.known_failure is not None) == all(excused)


def test_the_entry_that_a_fault_lacks_is_spelt_out():
    result = judged(faulty(fault("abort")), known_failures=(WRONG_NUMBERS,))
    assert messages(result)[0].endswith("{stage: numerics, type: abort}")


@seeded
@given(
    st.lists(st.builds(fault, st.sampled_from(["numbers", "abort", "state"])), min_size=1, max_size=3),
    st.lists(st.builds(entry, type=st.sampled_from([None, "numbers", "abort"])), max_size=3),
)
def test_the_order_of_entries_is_nothing_and_fewer_entries_than_causes_never_pass(faults, entries):
    one, other = (judged(faulty(*faults), known_failures=tuple(each)) for each in (entries, entries[::-1]))
    assert one.status == other.status
    assert one.status == "fail" or len(entries) >= len(faults)
