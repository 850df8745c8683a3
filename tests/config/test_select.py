from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.config.plan import Pair, Pipeline, Plan, Source
from lowercheck.config.select import select
from lowercheck.errors import LowercheckError


def plan_of(names):
    pairs = tuple(
        Pair(model=model, target=target, source=Source(), pipeline=Pipeline(partitioners=()))
        for model, target in (name.split("/") for name in names)
    )
    return Plan(path=Path("lowercheck.yaml"), pairs=pairs, baseline=Path("baseline.yaml"))


PLAN = plan_of(["detector/vulkan", "detector/tosa-fp", "speech/tosa-fp"])


def shards(models, count):
    plan = plan_of(f"{model}/{target}" for model in models for target in ("a", "b"))
    return [select(plan, [], [], (index, count)) for index in range(1, count + 1)]


def places(models, count):
    return {pair.model: part.shard.index for part in shards(models, count) for pair in part.pairs}


def test_no_names_select_everything():
    assert select(PLAN, [], [], None) == (PLAN.pairs, [], None)


def test_what_is_left_out_is_listed():
    selection = select(PLAN, ["Detector"], ["TOSA_FP"], None)
    assert [pair.name for pair in selection.pairs] == ["detector/tosa-fp"]
    assert selection.not_checked == ["detector/vulkan", "speech/tosa-fp"]


@pytest.mark.parametrize(
    ("models", "targets", "shard", "message"),
    [
        (["detecter"], [], None, "unknown model 'detecter'; did you mean 'detector'"),
        (["zzz"], [], None, "choose from detector, speech"),
        ([], ["vulcan"], None, "did you mean 'vulkan'"),
        ([], ["xnnpack"], None, "no model has the target 'xnnpack'"),
        (["detector", "speech"], ["vulkan"], None, "'speech' has none of these targets; it has tosa-fp"),
        (["speech"], ["vulkan", "tosa-fp"], None, "none of these models has the target 'vulkan'"),
        ([], [], (0, 2), "no shard 0/2"),
        ([], [], (3, 2), "no shard 3/2"),
    ],
)
def test_refused(models, targets, shard, message):
    with pytest.raises(LowercheckError, match=message):
        select(PLAN, models, targets, shard)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("abcdef", min_size=1), min_size=1, unique=True), st.integers(1, 9))
def test_shards_cover_every_pair_once_evenly_and_in_any_order(models, count):
    parts = shards(models, count)
    names = sorted(pair.name for part in parts for pair in part.pairs)
    assert names == sorted(f"{model}/{target}" for model in models for target in "ab")
    sizes = [len({pair.model for pair in part.pairs}) for part in parts]
    assert sum(sizes) == len(models)
    assert max(sizes) - min(sizes) <= 1
    assert places(models, count) == places(models[::-1], count)
    assert len({part.shard.plan for part in parts}) == 1
    assert not any(part.not_checked for part in parts)


def test_a_new_model_moves_few_others_and_changes_the_digest():
    models = [f"model{number}" for number in range(200)]
    before, after = places(models, 4), places(["added", *models], 4)
    assert sum(before[model] != after[model] for model in models) <= 4
    assert shards(models, 1)[0].shard.plan != shards(["added", *models], 1)[0].shard.plan
