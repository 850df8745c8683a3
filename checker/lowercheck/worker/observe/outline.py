"""What went into a lowering and what came out, in the few figures that a reviewer compares."""

from collections import Counter
from collections.abc import Iterator, Mapping

import torch
from torch.export import ExportedProgram

from lowercheck.results import Method, Site
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.snapshot import Op, Snapshot

_NO_WORK = ("aten._assert_", "aten.sym_", "executorch_prim.")


def method_of(program: ExportedProgram) -> Method:
    given = set(program.graph_signature.user_inputs)
    values = [node.meta.get("val") for node in program.graph.nodes if node.name in given]
    modules = graphs.graph_modules(program.graph_module)
    calls = [node for module in modules for node in module.graph.nodes if node.op == "call_function"]
    stacks = (stack.values() for node in calls if (stack := node.meta.get("nn_module_stack")))
    classes = (str(kind) for stack in stacks for path, kind in stack if not path)
    return Method(
        model=next(classes, "").rpartition(".")[2] or None,
        inputs=[list(map(_bounds, tensor.shape)) for tensor in graphs.tensors(values)],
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
        for module in graphs.graph_modules(program.graph_module):
            for node in module.graph.nodes:
                if graphs.op_name(node.target) == graphs.DELEGATE:
                    yield from _inside(seen, graphs.attribute(node.args[0])).live().everything


def _inside(seen: Observations, lowered: torch.nn.Module) -> Snapshot:
    if delegate := seen.delegate_of(lowered):
        return delegate.track.revisions[-1].snapshot
    given = lowered.original_module
    return seen.recorder.snapshotter.take(given.graph_module, given)


def _is_work(op: str) -> bool:
    return "." in op and not op.startswith(_NO_WORK) and not graphs.is_quantize(op)


def _bounds(size: int | torch.SymInt) -> tuple[int, int | None]:
    if isinstance(size, int):
        return size, size
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    least = max(int(bounds.lower), 0) if bounds.lower.is_Integer else 0
    return least, int(bounds.upper) if bounds.upper.is_Integer else None
