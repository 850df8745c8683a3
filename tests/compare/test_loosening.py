import pytest
from tests.policy.builders import SORT, plan

from lowercheck.compare.loosening import loosened
from lowercheck.config.plan import Allow, KnownFailure, Pipeline, Tolerance
from lowercheck.policy.records import Baseline, PairRecord

KNOWN = KnownFailure(reason="bug", stage="emit", type="KeyError")


def numerics(**fields):
    return {"pipeline": Pipeline(partitioners=(), **fields)}


def phrases(base, head):
    return loosened(plan(**base), plan(**head), Baseline(), Baseline()).get("m/vulkan", [])


@pytest.mark.parametrize(
    ("strict", "loose", "phrase"),
    [
        ({}, {"allow": (Allow(op=SORT, module="head"),)}, f"any number of calls of {SORT} in head"),
        ({"allow": (Allow(count=1),)}, {"allow": (Allow(count=1), Allow(count=1, line=2))}, "up to 2 calls"),
        ({}, {"kernels": (SORT,)}, f"own kernel for {SORT}"),
        ({"expect": ("rms_norm",)}, {}, "without the rewrite rms_norm"),
        ({}, {"known_failures": (KNOWN,)}, "a known failure: bug"),
        ({"max_partitions": 1}, {"max_partitions": 2}, "`max_partitions` of 2, up from 1"),
        ({"max_pte_bytes": 5000}, {}, "no `max_size`, which was 5,000"),
        ({}, numerics(numerics=False), "turned off"),
        (numerics(tolerance=Tolerance(steps=1)), numerics(tolerance=Tolerance(steps=9)), "tolerance of 9"),
    ],
)
def test_only_loosening_is_reported(strict, loose, phrase):
    (found,) = phrases(strict, loose)
    assert phrase in found
    assert phrases(loose, strict) == phrases(loose, loose) == []


def test_a_moved_or_reworded_entry_is_no_change():
    assert phrases({"allow": (Allow(line=1),)}, {"allow": (Allow(line=9, reason="why"),)}) == []


def test_the_baseline():
    def between(base, head):
        baselines = (Baseline(pairs={"m/vulkan": record}) for record in (base, head))
        return loosened(plan(), plan(), *baselines).get("m/vulkan")

    small, large = (PairRecord(partitions=size, calls={(SORT, ""): size}) for size in (1, 3))
    assert between(small, large) == [
        f"2 calls of {SORT}, by the baseline",
        "3 partitions in the baseline, up from 1",
    ]
    assert between(large, small) is None
    assert between(small, PairRecord()) == ["any number of partitions in the baseline, up from 1"]
