"""The points from a model to its running program, among which the start of a mismatch is searched for."""

import contextlib
from functools import partial

from lowercheck.worker import graphs
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify import kernels
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import ReferenceCall
from lowercheck.worker.verify.search import Checkpoint
from lowercheck.worker.verify.shipped import ShippedProgram

RUNNER_STEP = "the runner"


def of_program(
    shipped: ShippedProgram, ref_call: ReferenceCall, from_runner: Outputs | None
) -> list[Checkpoint]:
    """The graphs, and then the program as the runtime takes over more and more of it."""

    def replay(on_torch: frozenset[str] | None) -> Outputs:
        running = shipped.load() if on_torch is None else shipped.load_spread(on_torch)
        return [running.call(call) for call in (*ref_call.earlier, ref_call.call)][-1]

    with contextlib.suppress(Unrunnable, Aborted):  # it settles how far each partition's graphs run
        shipped.graphs.run(ref_call)
    points, method = shipped.graphs.timeline(ref_call), ref_call.call.method
    step, on_torch = "to_executorch", frozenset(shipped.kernels)
    for partition in shipped.graphs.partitions(method):
        if partition not in shipped.stood_in:
            points += [Checkpoint(each.made_by, None) for each in partition.versions_not_run]
            step = partition.runtime.last_step(partition.lowered.backend_id)
    points.append(Checkpoint(step, partial(replay, on_torch)))
    nodes = shipped.nodes[method].values()
    for kernel, op in shipped.kernels.items():
        node = next((node for node in nodes if kernels.of_node(node) == kernel), None)
        if node and kernel not in shipped.on_torch:
            on_torch -= {kernel}
            points.append(Checkpoint(f"the kernel of {op}", partial(replay, on_torch), "kernel", node))
    module = shipped.manager.exported_program(method).graph_module
    branch = next(filter(graphs.branches, reversed(module.graph.nodes)), None)
    points.append(Checkpoint("memory planning", partial(replay, None), "memory-plan", branch))
    return points if from_runner is None else [*points, Checkpoint(RUNNER_STEP, lambda: from_runner)]
