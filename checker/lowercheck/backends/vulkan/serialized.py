"""A serialised Vulkan delegate, as calls with named arguments and the model's lines."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from executorch.backends.vulkan.serialization import vulkan_graph_schema as schema
from executorch.backends.vulkan.serialization.vulkan_graph_builder import VkGraphBuilder
from torch.fx import Node

from lowercheck.ownership import Ownership
from lowercheck.worker import graphs, locations
from lowercheck.worker.compat.names import pytree, schema_of
from lowercheck.worker.locations import Location

# The runtime's names for the last four dimensions. It packs four elements of one into a texel.
WIDTH, HEIGHT, CHANNELS, BATCH = -1, -2, -3, -4
_PACKED = {"TENSOR_WIDTH_PACKED": WIDTH, "TENSOR_HEIGHT_PACKED": HEIGHT, "TENSOR_CHANNELS_PACKED": CHANNELS}
_BY_TEXEL = re.compile(r"aten\.(abs|add|clamp|cos|exp|mul|neg|pow|relu|r?sqrt|sigmoid|sin|sub|tanh)")


class NotRun(Exception):
    """The values of a call that nothing reached were asked for."""


class Symbol(int):
    """An integer that is known only when the program runs."""


@dataclass(frozen=True)
class Stored:
    """A tensor as the GPU holds it."""

    dims: list[int]  # at their largest
    varies: list[bool]
    dtype: str
    is_buffer: bool  # otherwise a texture
    packed: int | None
    is_constant: bool
    is_input: bool  # of the delegate
    is_narrowed: bool  # to fewer bits than the model gives it
    is_contiguous: bool = True  # outside the delegate
    content: torch.Tensor | None = None
    spare: float = 0  # what the last texel holds beyond the packed dimension's end

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def values(self) -> torch.Tensor:
        if self.content is None:
            raise NotRun
        return self.content

    def axis(self, dim: int) -> int:
        """Counted from the end, so that it compares with `WIDTH` and the others."""
        return int(dim if dim < 0 else dim - self.rank)  # it may be serialised as a float

    def size(self, dim: int) -> int:
        return self.dims[int(dim)] if -self.rank <= dim < self.rank else 1

    def __str__(self) -> str:
        sizes = (
            f"≤{size}" if varies else str(size) for size, varies in zip(self.dims, self.varies, strict=True)
        )
        return f"{self.dtype}[{', '.join(sizes)}]"


@dataclass(frozen=True)
class Call:
    name: str  # an operator's, or "input" or "output" for a value that enters or leaves the delegate
    arguments: dict[str, Any]  # by their names in the operator's schema, and then the result as "out"
    where: Location

    @property
    def operator(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def leaves(self) -> list[Any]:
        return pytree.tree_leaves(self.arguments)

    @property
    def tensors(self) -> list[Stored]:
        return [one for one in self.leaves if isinstance(one, Stored)]

    @property
    def is_dynamic(self) -> bool:
        return any(isinstance(one, Symbol) for one in self.leaves) or any(
            any(one.varies) for one in self.tensors
        )

    def mapped(self, change: Callable[[Any, Any], Any], given: dict[str, Any]) -> dict[str, Any]:
        """`change(serialised, real)` of each tensor and symbol among the real arguments that are `given`."""

        def both(serialized: Any, real: Any) -> Any:
            if isinstance(serialized, list) and isinstance(real, list | tuple):
                return [both(*pair) for pair in zip(serialized, real, strict=True)]
            return change(serialized, real)

        return {
            name: both(self.arguments[name], real) for name, real in given.items() if name in self.arguments
        }

    def made_with(self, given: dict[str, Any]) -> "Call":
        def filled(serialized: Any, real: Any) -> Any:
            if isinstance(serialized, Stored):
                return replace(serialized, content=real)
            return Symbol(real) if isinstance(serialized, Symbol) else serialized

        return replace(self, arguments=self.arguments | self.mapped(filled, given))

    def __str__(self) -> str:
        def text(value: Any) -> str:
            if isinstance(value, list):
                return f"[{', '.join(map(text, value[:6]))}{', ...' * (len(value) > 6)}]"
            return "a dynamic size" if isinstance(value, Symbol) else str(value)

        *taken, (_, result) = self.arguments.items()
        listed = (
            text(value) if isinstance(value, Stored) else f"{name}={text(value)}"
            for name, value in taken
            if value is not None
        )
        return f"{self.name}({', '.join(listed)}) -> {text(result)}"


@dataclass(frozen=True)
class Serialized:
    calls: list[Call]  # one for each call of the backend's last graph, in its order
    inputs: list[Call | None]  # one for each argument of the delegate; None if it was left out
    outputs: list[Call]
    where: Location


def read(ownership: Ownership, builder: VkGraphBuilder, graph: schema.VkGraph) -> Serialized:
    program, keys = builder.program, builder.node_to_value_ids
    nodes = {key: node for node, key in keys.items()}
    spares = dict[Node | None, float]()

    def value(key: int) -> Any:
        held, node = graph.values[key].value, nodes.get(key)
        match held:
            case schema.VkTensor():
                content = builder.get_param_tensor(node) if held.constant_id >= 0 else None
                return replace(_stored(held, node, content), spare=spares.get(node, 0))
            case schema.ValueList():
                return [value(item) for item in held.items]
            case schema.SymInt():
                return Symbol(0)
            case schema.Null():
                return None
        (only,) = vars(held).values()
        return list(only) if isinstance(only, list) else only

    def call(node: Node, entry: schema.OperatorCall) -> Call:
        known = schema_of(node.target)
        names = [each.name for each in known.arguments] if known else map(str, range(len(entry.args) - 1))
        arguments = dict(zip([*names, "out"], map(value, entry.args), strict=True))
        made = Call(entry.name, arguments, locations.near_node(ownership, node))
        spares[node] = _spare(made, node)
        return made

    def border(name: str, key: int) -> Call:
        node = nodes[key]
        crossing = value(key)
        if isinstance(crossing, Symbol) and graphs.tensors(node.meta.get("val")):
            crossing = None  # the runtime reads it out of a tensor
        return Call(name, {"out": crossing}, locations.near_node(ownership, node))

    specs = program.graph_signature.input_specs
    placeholders = zip(program.graph.find_nodes(op="placeholder"), specs, strict=False)
    arguments = [node for node, spec in placeholders if not spec.target]
    made = filter(graphs.is_call, program.graph.nodes)
    return Serialized(
        [call(*pair) for pair in zip(made, graph.chain, strict=True)],
        [border("input", keys[node]) if keys.get(node) in graph.input_ids else None for node in arguments],
        [border("output", key) for key in graph.output_ids],
        locations.near_node(ownership, program.graph.output_node()),
    )


def _stored(tensor: schema.VkTensor, node: Node | None, content: torch.Tensor | None) -> Stored:
    example = node.meta.get("val") if node else None
    dtype = tensor.datatype.name.lower()
    is_known = isinstance(example, torch.Tensor)
    sizes = example.shape if isinstance(example, torch.Tensor) else tensor.dims
    return Stored(
        dims=list(map(int, tensor.dims)),
        varies=[isinstance(size, torch.SymInt) and not str(size).isdigit() for size in sizes],
        dtype=dtype,
        is_buffer=tensor.storage_type.name == "BUFFER",
        packed=_PACKED.get(tensor.memory_layout.name),
        is_constant=tensor.constant_id >= 0,
        is_input=node is not None and node.op == "placeholder" and tensor.constant_id < 0,
        is_narrowed=is_known and graphs.dtype_name(example) != dtype,
        content=content,
    )


def _spare(call: Call, node: Node) -> float:
    """A shader that works texel by texel computes the spare elements too. Others leave zeros."""
    out = call.arguments["out"]
    if (
        not _BY_TEXEL.fullmatch(call.operator)
        or out.is_buffer
        or not out.packed
        or not out.size(out.packed) % 4
    ):
        return 0
    given = [
        torch.tensor(1.0 if one.size(out.packed) == 1 else float(one.spare))
        if isinstance(one, Stored)
        else one
        for one in list(call.arguments.values())[: len(node.args)]
    ]
    with contextlib.suppress(RuntimeError):  # as when a bound is given by name
        result = node.target(*given)
        return float(result.nan_to_num(0, 0, 0) if call.operator == "aten.pow" else result)  # as its shader
    return 0
