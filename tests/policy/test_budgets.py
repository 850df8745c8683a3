import pytest
from tests.policy.builders import crashed, fact, judged, messages

from lowercheck.config.plan import Partitioner, Pipeline
from lowercheck.policy.baseline import Baseline, PairRecord
from lowercheck.results import Estimates, Numerics


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("max_partitions", 2),
        ("max_pte_bytes", 5000),
        ("max_sram_bytes", 300),
        ("max_cycles", 70),
        ("max_memory_bytes", 90),
    ],
)
def test_a_budget_may_be_met_but_not_exceeded(key, value):
    one = fact(partitions=2, pte_bytes=5000, memory_bytes=90, estimates=Estimates(sram_bytes=300, cycles=70))
    assert judged(one, **{key: value}).status == "pass"
    assert judged(one, **{key: value - 1}).status == "fail"


def test_a_budget_with_no_figure_is_said_to_be_unchecked():
    result = judged(fact(), max_sram_bytes=1)
    assert result.status == "pass"
    assert messages(result) == ["`max_sram` was not checked: this target has no such estimate"]


@pytest.mark.parametrize("key", ["max_sram_bytes", "max_cycles", "max_pte_bytes", "max_memory_bytes"])
def test_a_budget_fails_where_its_figure_should_exist_and_does_not(key):
    ethos_u = Pipeline(partitioners=(Partitioner(backend="ethos-u"),))
    assert judged(fact(), pipeline=ethos_u, **{key: 1}).status == "fail"
    assert judged(fact(estimates=Estimates()), **{key: 1}).status == "fail"
    assert [one.level for one in judged(crashed(), pipeline=ethos_u, **{key: 1}).findings] == ["note"]


@pytest.mark.parametrize(
    ("evidence", "required", "status"),
    [
        ("graph", "none", "pass"),
        ("none", "graph", "fail"),
        ("graph", "simulated", "fail"),
        ("simulated", "simulated", "pass"),
        ("simulated", "ran", "fail"),
        ("ran", "graph", "pass"),
    ],
)
def test_require(evidence, required, status):
    assert (
        judged(fact(numerics=Numerics(status="match", evidence=evidence)), require=required).status == status
    )


@pytest.mark.parametrize(("recorded", "now", "status"), [(2, 3, "fail"), (2, 2, "pass"), (0, 1, "pass")])
def test_one_more_partition_than_the_baseline_fails(recorded, now, status):
    baseline = Baseline(pairs={"m/vulkan": PairRecord(partitions=recorded)})
    assert judged(fact(partitions=now), baseline).status == status
