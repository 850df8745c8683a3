import pytest
from tests.policy.builders import SORT, TOPK, crashed, fact, left, plan

from lowercheck.config.plan import Allow, KnownFailure
from lowercheck.policy.baseline import Baseline, PairRecord
from lowercheck.policy.verdicts import judge
from lowercheck.results import Numerics


def notes(the_plan, *facts, **records):
    baseline = Baseline(pairs={f"{model}/vulkan": record for model, record in records.items()})
    return judge(the_plan, facts, baseline)[1]


def test_a_shared_entry_is_unused_only_when_every_pair_shows_it():
    shared = plan("a", "b", allow=(Allow(op=SORT, line=3),))
    unused = [f"lowercheck.yaml:3: the `allow` entry for {SORT} matches nothing"]
    assert notes(shared, fact(model="a"), fact(model="b")) == unused
    assert notes(shared, fact(model="a"), fact(left(), model="b")) == []
    assert notes(shared, fact(model="a"), crashed(model="b")) == []
    assert notes(shared, fact(model="a")) == []


@pytest.mark.parametrize(("typed", "ending"), [("aten.srot.default", f"mean {SORT}?"), (TOPK, "nothing")])
def test_only_a_near_name_is_suggested(typed, ending):
    assert notes(plan(allow=(Allow(op=typed),)), fact(left()))[0].endswith(ending)


def test_a_known_crash_is_gone_only_once_the_pair_gets_past_its_stage():
    known = plan(known_failures=(KnownFailure(reason="bug", stage="emit", type="KeyError"),))
    assert "no longer happens" in notes(known, fact())[0]
    assert notes(known, crashed()) == []


@pytest.mark.parametrize(("status", "count"), [("match", 1), ("skipped", 0), ("mismatch", 0)])
def test_a_known_mismatch_is_gone_only_once_the_numbers_were_checked(status, count):
    known = plan(known_failures=(KnownFailure(reason="bug", stage="numerics"),))
    assert len(notes(known, fact(numerics=Numerics(status=status)))) == count


def test_slack_in_the_baseline():
    record = PairRecord(partitions=3, calls={(SORT, ""): 3})
    (note,) = notes(plan(), fact(left()), m=record)
    assert f"m/vulkan no longer needs 2 calls of {SORT}, 2 partitions" in note
    assert notes(plan(), crashed(), m=record) == []
    assert "old/vulkan is no longer registered" in notes(plan(), fact(), old=record)[0]
