"""A digest of all that a model hands to its lowerings, apart from the lines of the user's files."""

from collections.abc import Mapping

import numpy
import torch
import xxhash

from lowercheck.cache.digests import digest
from lowercheck.jobs import Built
from lowercheck.worker import locations
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.context import Context
from lowercheck.worker.graphs import all_nodes, tensor_digest
from lowercheck.worker.load.models import Exported
from lowercheck.worker.verify.calls import Script


def fingerprint(context: Context, methods: dict[str, Exported], script: Script) -> Built:
    built, hasher = Built(), xxhash.xxh3_128()

    def add(*values: object) -> None:
        hasher.update(tree_text(values).encode(errors="replace"))

    add(torch.get_default_dtype(), script.start, script.slots, script.faults, script.gaps)
    add([[(str(call), call.inputs, call.expected) for call in session] for session in script.sessions])
    for name, method in methods.items():
        program, source = method.program, method.source
        add(name, str(program.graph_signature), str(program.range_constraints), str(program.call_spec))
        add(source.args, source.kwargs, repr(source.dynamic_shapes), source.calibration)
        add(dict(program.state_dict), dict(program.constants))
        built.weight_bytes += sum(tensor.nbytes for tensor in program.state_dict.values())
        for node in all_nodes(program.graph_module):
            where, meta = locations.of_node(context.ownership, node), node.meta
            built.lines.append((where.file, where.line) if where.file and where.line else None)
            facts = (node.op, node.name, _text(node.target), node.args, node.kwargs, where[2:])
            notes = [meta.get(key) for key in ("nn_module_stack", "torch_fn", "custom")]
            values = [_type(leaf) for leaf in pytree.tree_leaves(meta.get("val"))]
            hasher.update(repr((facts, notes, values)).encode(errors="replace"))
    built.fingerprint = hasher.hexdigest()
    return built


def _type(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return (
            f"{value.dtype} {value.shape} {value.stride() if value.layout == torch.strided else value.layout}"
        )
    return repr(value)


def tree_text(values: object) -> str:
    leaves, structure = pytree.tree_flatten(values)
    return repr((structure, [_text(leaf) for leaf in leaves]))


def _text(value: object) -> str:
    """A `repr` would round the numbers of an array, and leave most of them out."""
    if isinstance(value, Mapping):  # one that pytree does not know, such as a tokenizer's output
        return tree_text(dict(value))
    if isinstance(value, numpy.ndarray):
        return f"{value.dtype} {value.shape} {digest(value.tobytes())}"
    if isinstance(value, torch.Tensor):
        return f"{type(value).__name__} {_type(value)} {value.requires_grad} {tensor_digest(value)}"
    return f"{value.__module__}.{value.__name__}" if hasattr(value, "__name__") else repr(value)
