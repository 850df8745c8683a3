import pytest
from tests.policy.builders import crashed, fact, judged, left, messages

from lowercheck.config.plan import Allow, Expect, Partitioner, Pipeline
from lowercheck.policy.records import Baseline, PairRecord
from lowercheck.results import Crash, Estimates, Fault, Numerics, PassRun, Refusal, Rewrite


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


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("rms_norm", None),
        ("FusePatternsPass", None),
        ("rms_*", None),
        ("rmsnorm", "did you mean rms_norm?"),
        ("IdlePass", "it ran but changed nothing"),
        ("FoldScalePass", "did not happen"),
    ],
)
def test_expect(name, ending):
    rewrites = [Rewrite(name="rms_norm", kind="pattern", inside="FusePatternsPass")]
    result = judged(
        fact(rewrites=rewrites, passes=[PassRun(name="IdlePass", stage="edge")]), expect=(Expect(name=name),)
    )
    assert result.status == ("fail" if ending else "pass")
    assert all(message.endswith(ending) for message in messages(result))


def test_expect_is_unchecked_only_when_lowering_was_cut_short():
    at_emit = fact(error=Crash(stage="emit", type="KeyError", message=""))
    assert [finding.level for finding in judged(crashed(), expect=(Expect(name="x"),)).findings] == ["note"]
    assert [finding.level for finding in judged(at_emit, expect=(Expect(name="x"),)).findings] == ["error"]


def test_expect_counts_matches_and_not_operators():
    fused = fact(rewrites=[Rewrite(name="rms_norm", removed={"mul": 8, "rsqrt": 4}, added={"rms_norm": 4})])
    assert judged(fused, expect=(Expect(name="rms_norm", count=4),)).status == "pass"
    (message,) = messages(judged(fused, expect=(Expect(name="rms_*", count=8),)))
    assert message.endswith("happened 4 times, not 8")
