"""Small facts about FX graphs and their values."""

import operator
import re
import secrets
from collections.abc import Iterator
from typing import Any

import numpy
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from lowercheck.cache.digests import digest
from lowercheck.worker.compat.names import FakeTensor, OpOverload, pytree, real_tensors, schema_of

DELEGATE = "executorch_call_delegate"
_QUANTIZE = re.compile(r"(quantized_decomposed|torchao|pt2e_quant|cortex_m)\.((de)?quantize_|choose_qparams)")


def op_name(target: object) -> str:
    """Such as "aten.add.Tensor", in every dialect."""
    if isinstance(target, OpOverload):
        return str(target)
    return getattr(target, "__name__", None) or str(target)


def is_call(node: Node) -> bool:
    return node.op == "call_function" and node.target is not operator.getitem


def is_quantize(name: str) -> bool:
    """True for dequantise operators as well."""
    return bool(_QUANTIZE.match(name))


def is_quantized(program: ExportedProgram) -> bool:
    return any(is_quantize(op_name(node.target)) for node in program.graph.nodes)


def mutates(target: object) -> bool:
    schema = schema_of(target)
    return schema is not None and schema.is_mutable


def aliases(target: object) -> bool:
    """Whether the operator may return a view of an argument."""
    schema = schema_of(target)
    return schema is not None and any(value.alias_info for value in schema.returns)


def attribute(node: Node) -> Any:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def branches(node: Node) -> list[GraphModule]:
    """The graphs that a control-flow operator runs."""
    found = (attribute(argument) for argument in node.all_input_nodes if argument.op == "get_attr")
    return [module for module in found if isinstance(module, GraphModule)]


def graph_modules(module: GraphModule) -> Iterator[GraphModule]:
    """A graph and the branches that it uses. Backends leave unused child modules behind."""
    yield module
    for node in module.graph.find_nodes(op="get_attr"):
        if isinstance(branch := operator.attrgetter(node.target)(module), GraphModule):
            yield from graph_modules(branch)


def all_nodes(module: GraphModule) -> list[Node]:
    """Those of its branches too."""
    return [node for each in graph_modules(module) for node in each.graph.nodes]


def input_values(program: ExportedProgram) -> list[object]:
    """The traced value of each input that the caller gives."""
    names = set(program.graph_signature.user_inputs)
    return [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder") if node.name in names]


def size_range(size: int | torch.SymInt) -> tuple[int, int | None]:
    """Its least and greatest value. None where it has no upper bound."""
    if isinstance(size, int):
        return size, size
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    least = max(int(bounds.lower), 0) if bounds.lower.is_Integer else 0
    return least, int(bounds.upper) if bounds.upper.is_Integer else None


def tensors(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def tensor_types(values: object) -> str:
    """Such as "float32[2, 16], int64[2]"."""
    texts = [f"{dtype_name(tensor)}[{', '.join(map(str, tensor.shape))}]" for tensor in tensors(values)]
    return ", ".join(texts if len(texts) <= 8 else [*texts[:8], "..."])


def signature(node: Node) -> str:
    """Such as "float32[2, 16] -> int64[2]"."""
    taken = tensor_types([argument.meta.get("val") for argument in node.all_input_nodes])
    return f"{taken} -> {tensor_types(node.meta.get('val')) or 'scalar'}".strip()


def declared_arguments(target: object) -> list[torch.Argument]:
    return schema.arguments if (schema := schema_of(target)) else []


def arguments(node: Node) -> dict[str, Any]:
    """All of an operator's arguments by name, those left at their defaults too."""
    declared = declared_arguments(node.target)
    given = dict(zip((one.name for one in declared), node.args, strict=False)) | dict(node.kwargs)
    return {one.name: given.get(one.name, one.default_value) for one in declared}


def plain_arguments(node: Node) -> str:
    """Those that are written in the model's code, such as "dim=[1], keepdim=False"."""
    return ", ".join(
        f"{name}={list(value) if isinstance(value, list) else value!r}"
        for name, value in arguments(node).items()
        if value is not None and not any(isinstance(leaf, Node) for leaf in pytree.tree_leaves(value))
    )


def tensor_digest(tensor: torch.Tensor) -> str:
    with real_tensors():
        if isinstance(tensor, FakeTensor) or tensor.is_meta:
            return "fake"
        if hasattr(tensor, "__tensor_flatten__"):
            names, details = tensor.__tensor_flatten__()
            return repr((details, [tensor_digest(getattr(tensor, name)) for name in names]))
        if tensor.layout != torch.strided or tensor.is_quantized:
            return secrets.token_hex()  # unknown content equals nothing
        flat = tensor.detach().resolve_conj().resolve_neg().contiguous().view(-1)
        # DLPack, unlike `.numpy()`, leaves the storage resizable.
        content = (
            numpy.from_dlpack(flat.as_strided(flat.shape, (1,)).view(torch.uint8)) if flat.numel() else b""
        )
        return digest(content)
