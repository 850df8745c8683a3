import pytest
from tests.compare.conftest import FACTORY
from tests.policy.builders import SORT, plan

from lowercheck.compare.loosening import loosened
from lowercheck.policy.baseline import PairRecord
from lowercheck.policy.settings import settings_of

KNOWN = "{stage: numerics, reason: bug}"


@pytest.mark.parametrize(
    ("strict", "loose", "phrase"),
    [
        ("", f"allow: {{op: {SORT}, module: head}}", f"any number of calls of {SORT} in head"),
        ("allow: {op: a, count: 1}", "allow: [{op: a, count: 1}, {op: a, count: 1}]", "up to 2 calls"),
        ("", f"kernels: {SORT}", f"own kernel for {SORT}"),
        ("expect: rms_norm", "", "without the rewrite rms_norm"),
        ("expect: {name: rms_norm, count: 8}", "expect: rms_norm", "where `expect` asked for 8"),
        ("", f"known_failure: {KNOWN}", "a known failure: bug"),
        (f"known_failure: {KNOWN}", f"known_failure: [{KNOWN}, {KNOWN}]", "a known failure: bug"),
        ("max_partitions: 1", "max_partitions: 2", "`max_partitions` of 2, up from 1"),
        ("max_size: 5000", "", "no `max_size`, which was 5,000"),
        ("max_cycles: 5", "max_cycles: 6", "`max_cycles` of 6"),
        ("require: ran", "require: graph", "`require` of graph, down from ran"),
        ("require: graph", "", "no `require`"),
        ("", "numerics: false", "turned off"),
        ("tolerance: {steps: 1}", "tolerance: {steps: 9}", "tolerance of 9"),
        ("", "export: {static_shapes: true}", "`export.static_shapes` is now `true`"),
        ("samples: 'a:steps'", "", "`samples` is no longer set"),
    ],
)
def test_only_loosening_is_reported(between, strict, loose, phrase):
    strict, loose = f"{FACTORY}, {strict}", f"{FACTORY}, {loose}"
    (found,) = between(strict, loose)
    assert phrase in found
    assert between(loose, strict) == between(loose, loose) == []


def test_a_new_or_renamed_model_brings_no_loose_settings_unseen(between):
    old, other = {"m": f"{FACTORY}, max_partitions: 1, allow: a"}, "factory: 'b:build'"
    assert between(old, old | {"new": f"{other}, allow: a"}) == []
    assert len(between(old, old | {"new": f"{other}, numerics: false, allow: b"})) == 2
    assert between(old, {"renamed": f"{FACTORY}, allow: a"}) == ["no `max_partitions`, which was 1"]


def test_the_baseline():
    def between(*records):
        return loosened(*(settings_of(plan().pairs[0], record) for record in records))

    small, large = (PairRecord(partitions=size, calls={(SORT, ""): size}) for size in (1, 3))
    assert between(small, large) == [
        f"2 calls of {SORT}, by the baseline",
        "a partition count in the baseline of 3, up from 1",
    ]
    assert between(large, small) == []
    assert between(small, PairRecord()) == ["no partition count in the baseline, which was 1"]


def test_a_limit_that_may_undercut_the_floor_is_a_loosening():
    assert loosened({}, {"min_snr": "-5.0"}) == ["a `min_snr` of -5, in place of the floor"]
    assert loosened({}, {"min_snr": "25.0"}) == []
