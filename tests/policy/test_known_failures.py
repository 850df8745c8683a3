import pytest
from msgspec.structs import replace
from tests.policy.builders import CRASH, crashed, fact, judged, left, messages

from lowercheck.config.plan import KnownFailure
from lowercheck.results import Numerics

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
