import pytest
from msgspec.structs import replace
from tests.compare.conftest import FACTORY, changes
from tests.policy.builders import fact, judged, plan

from lowercheck.compare.narrowing import narrowed
from lowercheck.config.plan import Pipeline
from lowercheck.policy.baseline import PairRecord
from lowercheck.policy.settings import settings_of
from lowercheck.results import Method, Numerics

TWO = "class: 'a:Net', methods: {encode: [{shape: [8]}], decode: [{shape: [8]}]}"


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


def test_a_key_that_is_added_later_cannot_slip_past():
    class Later(Pipeline, frozen=True):
        shortcut: str | None = None

    base, head = (
        settings_of(plan(pipeline=Later(partitioners=(), shortcut=value)).pairs[0], PairRecord())
        for value in (None, "skip it --token hush")
    )
    assert list(narrowed(base, head, inputs_known=True)) == ["`shortcut` is now set"]
    assert "hush" not in str(head)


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
