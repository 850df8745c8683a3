import pytest
from tests.policy.builders import crashed, fact, judged, left, messages

from lowercheck.config.plan import Allow
from lowercheck.results import Fault, Numerics, Refusal


@pytest.mark.parametrize(
    ("one", "status"),
    [
        (fact(), "pass"),
        (fact(numerics=Numerics(status="partial")), "pass"),
        (fact(left()), "pass"),
        (fact(left(kernel="none")), "fail"),
        (fact(refused=[Refusal(op="aten.index.Tensor", reason="int64")]), "fail"),
        (fact(numerics=Numerics(status="mismatch")), "fail"),
        (fact(numerics=Numerics(status="failed")), "fail"),
        (fact(numerics=Numerics(status="match", warnings=[Fault(kind="shader", title="")])), "pass"),
        (fact(partitions=None), "fail"),
        (crashed(), "error"),
    ],
)
def test_what_allowing_everything_does_not_excuse(one, status):
    assert judged(one, allow=(Allow(),)).status == status


def test_the_facts_are_left_as_they_were():
    one = fact(left(count=2))
    judged(one, allow=(Allow(count=1),), max_partitions=0)
    assert one == fact(left(count=2))


def test_an_entry_for_an_operator_with_no_kernel_says_why_it_has_no_effect():
    (message,) = messages(judged(fact(left(kernel="none")), allow=(Allow(),)))
    assert "would not load" in message and "`kernels`" in message
