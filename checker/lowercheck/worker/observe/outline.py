"""What went into a lowering and what came out, in the few figures that a reviewer compares."""

from collections import Counter
from collections.abc import Iterator, Mapping

from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch.export import ExportedProgram

from lowercheck.results import Method, Site
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.snapshot import Op, Snapshot

_NO_WORK = ("aten._assert_", "aten.sym_", "executorch_prim.")


def method_of(program: ExportedProgram) -> Method:
    calls = [node for node in graphs.all_nodes(program.graph_module) if node.op == "call_function"]
    stacks = (stack.values() for node in calls if (stack := node.meta.get("nn_module_stack")))
    classes = (str(kind) for stack in stacks for path, kind in stack if not path)
    inputs = graphs.tensors(graphs.input_values(program))
    return Method(
        model=next(classes, "").rpartition(".")[2] or None,
        inputs=[list(map(graphs.size_range, tensor.shape)) for tensor in inputs],
        operators=sum(_is_work(graphs.op_name(node.target)) for node in calls),
    )


def final_ops(seen: Observations, programs: Mapping[str, ExportedProgram]) -> list[Site]:
    calls = Counter(
        (op.form.name, locations.of_stack(seen.ownership, op.stack))
        for op in _final(seen, programs)
        if op.kind == "call_function" and _is_work(op.form.name)
    )
    return [Site(op=op, count=count, **where.fields()) for (op, where), count in calls.items()]


def _final(seen: Observations, programs: Mapping[str, ExportedProgram]) -> Iterator[Op]:
    for name, program in programs.items():
        yield from seen.final[name].everything
        for node in graphs.all_nodes(program.graph_module):
            if graphs.op_name(node.target) == graphs.DELEGATE:
                yield from _inside(seen, graphs.attribute(node.args[0])).live().everything


def _inside(seen: Observations, lowered: LoweredBackendModule) -> Snapshot:
    if delegate := seen.delegate_of(lowered):
        return delegate.track.revisions[-1].snapshot
    given = lowered.original_module
    return seen.recorder.snapshotter.take(given.graph_module, given)


def _is_work(op: str) -> bool:
    return "." in op and not op.startswith(_NO_WORK) and not graphs.is_quantize(op)
