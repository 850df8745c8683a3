"""Real configs on both sides, with the same facts."""

import pytest
from msgspec.structs import replace
from tests.policy.builders import SORT, fact, judged, plan

from lowercheck.compare.loosening import loosened, narrowed
from lowercheck.compare.pairs import compare
from lowercheck.config.load import load_plan
from lowercheck.config.plan import Pipeline
from lowercheck.policy.records import Baseline, PairRecord
from lowercheck.policy.settings import settings_of
from lowercheck.policy.verdicts import judge
from lowercheck.results import Method, Numerics, Report

FACTORY = "factory: 'a:build'"
TWO = "class: 'a:Net', methods: {encode: [{shape: [8]}], decode: [{shape: [8]}]}"
KNOWN = "{stage: numerics, reason: bug}"


def changes(base, head):
    names = [f"{one.model}/{one.target}" for one in head]
    return compare(
        Report(results=base), Report(results=head), label="", source="saved", registered=names
    ).changes


@pytest.fixture
def between(tmp_path):
    def results(models):
        entries = "".join(f"  {name}: {{{keys}}}\n" for name, keys in models.items())
        (tmp_path / "lowercheck.yaml").write_text(f"targets: [vulkan]\nmodels:\n{entries}")
        loaded = load_plan(tmp_path / "lowercheck.yaml")
        judged_, _ = judge(loaded, [fact(model=name) for name in models], Baseline())
        return [replace(one, status="pass", findings=[]) for one in judged_]

    def phrases(base, head):
        sides = [results(side if isinstance(side, dict) else {"m": side}) for side in (base, head)]
        found = [change for change in changes(*sides) if change.kind != "dropped"]
        assert all((one.trend == "look") == bool(one.narrowed + one.newly_accepted) for one in found)
        return [phrase for change in found for phrase in change.narrowed + change.newly_accepted]

    return phrases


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


@pytest.mark.parametrize(
    ("base", "head", "phrase"),
    [
        (FACTORY, "factory: 'a:tiny'", "`factory` is `a:tiny`, where it was `a:build`"),
        (TWO, TWO.replace("Net", "Stub"), "`class` is `a:Stub`, where it was `a:Net`"),
        (TWO, TWO + ", kwargs: {max_layers: 1}", "`kwargs.max_layers` is now `1`"),
        (TWO, TWO.replace(", decode: [{shape: [8]}]", ""), "the method `decode` is no longer checked"),
        (TWO, TWO.replace("8", "2", 1), "the inputs of `encode` changed"),
        (
            TWO,
            TWO.replace("[8]", "[8], range: [0, 1]", 1),
            "the range of values that `encode` is given changed",
        ),
    ],
)
def test_a_swapped_or_smaller_model_needs_a_look(between, base, head, phrase):
    assert between(base, head) == [phrase]


@pytest.mark.parametrize(
    "keys", ["passes: 'a:Fold'", "timeout: 5", "export: {int32_inputs: true}", "allow: {op: a, reason: why}"]
)
def test_what_changes_only_the_program_or_the_wording_does_not(between, keys):
    extra = "" if keys.startswith("allow") else ", allow: a"
    assert between(f"{FACTORY}, allow: a", f"{FACTORY}, {keys}{extra}") == []


def test_a_new_or_renamed_model_brings_no_loose_settings_unseen(between):
    old, other = {"m": f"{FACTORY}, max_partitions: 1, allow: a"}, "factory: 'b:build'"
    assert between(old, old | {"new": f"{other}, allow: a"}) == []
    assert len(between(old, old | {"new": f"{other}, numerics: false, allow: b"})) == 2
    assert between(old, {"renamed": f"{FACTORY}, allow: a"}) == ["no `max_partitions`, which was 1"]


def test_a_key_that_is_added_later_cannot_slip_past():
    class Later(Pipeline, frozen=True):
        shortcut: str | None = None

    base, head = (
        settings_of(plan(pipeline=Later(partitioners=(), shortcut=value)).pairs[0], PairRecord())
        for value in (None, "skip it --token hush")
    )
    assert list(narrowed(base, head, inputs_known=True)) == ["`shortcut` is now set"]
    assert "hush" not in str(head)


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


def exported(*sizes, model="Net", methods=("forward",), samples=0):
    inputs = [[size if isinstance(size, tuple) else (size, size) for size in sizes]]
    numerics = Numerics(status="match", evidence="ran", calls=1, samples=samples)
    one = fact(methods={name: Method(model=model, inputs=inputs) for name in methods}, numerics=numerics)
    return judged(replace(one, pte_bytes=10**4 * len(methods) * len(sizes)))


@pytest.mark.parametrize(
    ("wide", "narrow", "phrase"),
    [
        (exported(8, methods="ab"), exported(8, methods="a"), "the method `b` is no longer checked"),
        (exported(1, 224), exported(1, 32), "shrank: `[1, 224]` → `[1, 32]`"),
        (exported((1, None)), exported((1, 16)), "`[1..]` → `[1..16]`"),
        (exported((1, 16)), exported(16), "`[1..16]` → `[16]`"),
        (exported(4, 8), exported(8), "shrank"),
        (exported(8, samples=5), exported(8, samples=1), "fewer samples: 5 → 1"),
    ],
)
def test_what_a_factory_narrows_needs_a_look_and_is_never_better(wide, narrow, phrase):
    (change,) = changes([wide], [narrow])
    assert change.trend == "look" and phrase in change.narrowed[0]
    assert not any(change.narrowed for change in changes([narrow], [wide]))
