from tests.report.samples import deep, leftover, result

from lowercheck.report.strip import strips, timeline


def test_a_leftover_is_not_outnumbered_by_its_quantise_nodes():
    pair = result(
        leftover("topk"), leftover("quantize", role="quantize", cause=0, count=2), leftover("other")
    )
    partition, stretch, other = strips(pair, {0: 0, 1: 0, 2: 1})["forward"]
    assert (partition.ops, stretch.shown, stretch.nodes, other.finding) == (
        40,
        {"topk": 1},
        {"quantize": 2},
        1,
    )


def test_idle_runs_share_a_tick():
    edge, backend = timeline(deep(1).results[0]).phases
    assert edge.stage == "edge" and [len(tick.runs) for tick in backend.ticks] == [20, 1, 20, 1]


def test_the_runs_of_many_partitions_are_summed():
    (phase,), summed = timeline(deep(100).results[0])
    assert summed and [round(tick.runs[0].seconds, 6) for tick in phase.ticks] == [1.0, 1.0]
