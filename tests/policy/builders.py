"""Small plans and facts, and strategies for random ones."""

from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

from lowercheck.config.plan import Allow, Pair, Pipeline, Plan, Policy, Source
from lowercheck.policy.baseline import Baseline
from lowercheck.policy.verdicts import judge
from lowercheck.results import Crash, Leftover, Numerics, Quality, Result

SORT, TOPK, ADD = "aten.sort.default", "aten.topk.default", "aten.add.Tensor"
QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"
CRASH = Crash(stage="lower", pass_="FusePass", type="KeyError", message="x")

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def plan(*models, pipeline=None, **policy):
    """The models, or just "m", on Vulkan."""
    pipeline = pipeline or Pipeline(partitioners=())
    pairs = tuple(
        Pair(model=model, target="vulkan", source=Source(), pipeline=pipeline, policy=Policy(**policy))
        for model in models or ["m"]
    )
    return Plan(path=Path("lowercheck.yaml"), pairs=pairs, baseline=Path("lowercheck.baseline.yaml"))


def left(op=SORT, count=1, **fields):
    return Leftover(op=op, count=count, **fields)


def fact(*leftovers, model="m", partitions=1, **fields):
    for index, leftover in enumerate(leftovers):
        leftover.id = index
    return Result(model=model, target="vulkan", partitions=partitions, leftovers=list(leftovers), **fields)


def crashed(**fields):
    return fact(partitions=None, error=CRASH, **fields)


def judged(one, baseline=None, **policy):
    return judge(plan(one.model, **policy), [one], baseline or Baseline())[0][0]


def messages(result):
    return [finding.message for finding in result.findings]


leftovers = st.builds(
    left,
    op=st.sampled_from([SORT, TOPK, ADD]),
    count=st.integers(1, 3),
    module=st.sampled_from(["", "head", "head.0", "neck"]),
    line=st.integers(1, 4),
    code=st.sampled_from([None, "a(x)", "b(x)"]),
)
facts = st.builds(
    lambda some, n: fact(*some, partitions=n), st.lists(leftovers, max_size=5), st.integers(0, 3)
)
allow_lists = st.lists(
    st.builds(
        Allow,
        op=st.sampled_from(["*", SORT, "topk", "aten.*.default"]),
        module=st.sampled_from(["*", "head", "head.0", "neck"]),
        count=st.none() | st.integers(1, 3),
    ),
    max_size=4,
).map(tuple)


def measured(**figures):
    usual = {"quantized": True, "calls": 12, "on_samples": True, "is_realistic": True, "has_scores": True}
    usual |= {"snr": 28.0, "centred_snr": 15.0, "output": "output 0", "answers": 12, "agreeing": 11}
    numerics = Numerics(status="match", evidence="ran", quality=Quality(**usual | figures))
    return Result(model="m", target="t", status="pass", partitions=1, numerics=numerics)
