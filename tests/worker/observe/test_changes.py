"""Comparing graphs."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.observe.changes import compare
from lowercheck.worker.observe.snapshot import Snapshotter

QUICK = settings(derandomize=True, max_examples=60, deadline=None)
OPERATORS = [torch.ops.aten.add.Tensor, torch.ops.aten.sub.Tensor, torch.ops.aten.mul.Tensor]
steps = st.lists(
    st.tuples(st.sampled_from(OPERATORS), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6
)


def snapshot(steps, prefix="n"):
    graph = torch.fx.Graph()
    values = [graph.placeholder(f"{prefix}_x"), graph.placeholder(f"{prefix}_y")]
    for operator, *inputs in steps:
        arguments = tuple(values[index % len(values)] for index in inputs)
        values.append(graph.create_node("call_function", operator, arguments, name=prefix))
    graph.output(tuple(values[2:]))
    return Snapshotter().take(torch.fx.GraphModule({}, graph))


def wiring(steps):
    return [
        (operator, first % (n + 2), second % (n + 2)) for n, (operator, first, second) in enumerate(steps)
    ]


@QUICK
@given(steps)
def test_names_are_no_change(steps):
    assert not compare(snapshot(steps, "one"), snapshot(steps, "other"))


@QUICK
@given(steps, steps)
def test_operators_add_up_and_another_result_is_a_change(first, second):
    changes = compare(snapshot(first), snapshot(second))
    assert sum(changes.net.values()) == len(second) - len(first)
    assert changes or wiring(first)[0] == wiring(second)[0]
