"""A digest of all that a model hands to its lowerings, apart from the lines of the user's files."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy
import torch
import xxhash
from torch.utils import _pytree as pytree

from lowercheck.jobs import Built
from lowercheck.worker import locations
from lowercheck.worker.context import Context
from lowercheck.worker.graphs import graph_modules, tensor_digest

if TYPE_CHECKING:
    from lowercheck.worker.load.exporting import Exported

_STOCK_NAMESPACES = ("aten", "prims", "quantized_decomposed")


def fingerprint(context: Context, methods: "dict[str, Exported]") -> tuple[Built, bool]:
    """Also says whether the model's code may have a hand in the lowering that no digest covers."""
    built, hasher, steers_lowering = Built(), xxhash.xxh3_128(), context.imports.steering

    def add(*values: Any) -> None:
        hasher.update(_tree_text(values).encode(errors="replace"))

    # An entry from before the model began to steer does not depend on the model's files.
    add(torch.get_default_dtype(), steers_lowering, context.tracker.assigned)
    for name, method in methods.items():
        program, source = method.program, method.source
        add(name, str(program.graph_signature), str(program.range_constraints), str(program.call_spec))
        add(source.args, source.kwargs, repr(source.dynamic_shapes), source.calibration, method.outputs)
        add(dict(program.state_dict), dict(program.constants))
        built.weight_bytes += sum(tensor.nbytes for tensor in program.state_dict.values())
        for module in graph_modules(program.graph_module):
            for node in module.graph.nodes:
                where, meta = locations.of_node(context.ownership, node), node.meta
                built.lines.append((where.file, where.line) if where.file and where.line else None)
                facts = (node.op, node.name, _text(node.target), node.args, node.kwargs, where[2:])
                notes = [meta.get(key) for key in ("nn_module_stack", "torch_fn", "custom")]
                values = [_type(leaf) for leaf in pytree.tree_leaves(meta.get("val"))]
                hasher.update(repr((facts, notes, values)).encode(errors="replace"))
                if isinstance(node.target, torch._ops.OpOverload):
                    steers_lowering |= node.target.namespace not in _STOCK_NAMESPACES
    built.fingerprint = hasher.hexdigest()
    return built, steers_lowering


def _type(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return (
            f"{value.dtype} {value.shape} {value.stride() if value.layout == torch.strided else value.layout}"
        )
    return repr(value)


def _tree_text(values: Any) -> str:
    leaves, structure = pytree.tree_flatten(values)
    return repr((structure, [_text(leaf) for leaf in leaves]))


def _text(value: Any) -> str:
    """A `repr` would round the numbers of an array, and leave most of them out."""
    if isinstance(value, Mapping):  # one that pytree does not know, such as a tokenizer's output
        return _tree_text(dict(value))
    if isinstance(value, numpy.ndarray):
        return f"{value.dtype} {value.shape} {xxhash.xxh3_128_hexdigest(value.tobytes())}"
    if isinstance(value, torch.Tensor):
        return f"{type(value).__name__} {_type(value)} {value.requires_grad} {tensor_digest(value)}"
    return f"{value.__module__}.{value.__name__}" if hasattr(value, "__name__") else repr(value)
