"""Comparing graphs, and searching a timeline."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.observe.changes import compare
from lowercheck.worker.observe.snapshot import Snapshotter
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.search import Point, first_wrong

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


@QUICK
@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(0, 29))
def test_the_search_narrows_to_the_graphs_that_cannot_run(runnable, culprit):
    culprit %= len(runnable)

    def point(index):
        def run():
            if not runnable[index]:
                raise Unrunnable
            return index < culprit

        return Point(str(index), run)

    positions = range(len(runnable))
    span = positions[first_wrong(list(map(point, positions)), bool)]
    assert culprit in span
    assert not any(runnable[index] for index in span[:-1])
