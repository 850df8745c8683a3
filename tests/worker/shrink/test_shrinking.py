import operator

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.shrink.graph import Cut
from lowercheck.worker.shrink.shrinking import Shrinker
from lowercheck.worker.shrink.stand_ins import stand_in


def chain(length):
    graph = torch.fx.Graph()
    nodes = [graph.placeholder("x")]
    for _ in range(length):
        nodes.append(graph.call_function(operator.neg, (nodes[-1],)))
    return tuple(nodes[1:])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sets(st.integers(0, 399), min_size=1, max_size=3))
def test_it_keeps_exactly_the_calls_that_the_failure_needs(indexes):
    calls, trials = chain(400), []
    needed = {calls[index] for index in indexes}
    shrinker = Shrinker(
        Cut(calls), lambda cut: trials.append(cut) or needed <= set(cut.calls), lambda _: False
    )
    shrinker.run()
    assert set(shrinker.best.calls) == needed
    assert len(trials) < 30 * len(needed)


def test_calls_that_only_connect_two_others_are_bridged():
    first, *between, last = calls = chain(6)

    def fails(cut):
        return {first, last} <= set(cut.calls) and set(between) <= {*cut.calls, *cut.bridged}

    shrinker = Shrinker(Cut(calls), fails, lambda _: True)
    shrinker.run()
    assert shrinker.best.calls == (first, last)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(width=32), max_size=3), st.sampled_from([torch.float32, torch.half, torch.double]))
def test_any_floats_have_a_stand_in(values, dtype):
    made = eval(stand_in(torch.tensor(values).to(dtype)))
    assert (made.shape, made.dtype) == ((len(values),), dtype)
    assert made.isfinite().all()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=3))
def test_a_stand_in_index_stays_in_range(values):
    made = eval(stand_in(torch.tensor(values * 20)))
    assert min(0, *values) <= int(made.min()) <= int(made.max()) <= max(0, *values)


def test_a_stand_in_tells_only_the_power_of_two():
    assert stand_in(torch.tensor([-0.3, 5.1])) == stand_in(torch.tensor([7.7, -0.45]))
