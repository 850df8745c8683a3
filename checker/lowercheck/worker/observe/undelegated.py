"""The nodes outside the delegates: which are harmless, which are leftovers, and what caused what."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from lowercheck.worker import graphs
from lowercheck.worker.compat.names import HigherOrderOperator, schema_of
from lowercheck.worker.observe.observations import REASON

_ASSERT = re.compile(r"aten\.(_assert_|_functional_assert|sym_constrain_range|_functional_sym_constrain)")
_SHAPE = re.compile(r"aten\.sym_|executorch_prim\.")
_CONTROL_FLOW = {"cond", "while_loop", "map_impl", "scan"}
# Reasons that blame a neighbour and not the operator: the one before it, or the one after.
_BLAMES_INPUT = re.compile(
    r"first node in partition|not quantized|contained only ops|Non-constant int64 input", re.I
)
_BLAMES_USER = re.compile(
    r"non compatible linear|unsupported consumer|contained only ops|not quantized", re.I
)


@dataclass(eq=False)
class LeftoverNode:
    node: Node
    role: Literal["cause", "knock-on", "quantize"] = "cause"
    cause: "LeftoverNode | None" = None


def outside(module: GraphModule, *, tagged: bool) -> Iterator[Node]:
    """The calls outside the delegates, and the delegates' calls, in order and through the branches."""
    for node in filter(graphs.is_call, module.graph.nodes):
        if not (tagged and "delegation_tag" in node.meta):
            yield node
            for branch in graphs.branches(node):
                yield from outside(branch, tagged=tagged)


def is_bookkeeping(node: Node) -> bool:
    name = graphs.op_name(node.target)
    if isinstance(node.target, HigherOrderOperator):
        return name in _CONTROL_FLOW
    is_scalar_python = schema_of(node.target) is None and not graphs.tensors(node.meta.get("val"))
    return is_scalar_python or bool(_ASSERT.match(name) or _SHAPE.match(name))


def classified(program: ExportedProgram, *, tagged: bool) -> list[LeftoverNode]:
    """With `tagged`, the partitions are still only tags on their nodes."""
    edges = {*program.graph_signature.user_inputs, *program.graph_signature.inputs_to_buffers}
    leftovers = {
        node: LeftoverNode(node)
        for node in outside(program.graph_module, tagged=tagged)
        if graphs.op_name(node.target) != graphs.DELEGATE
        and not is_bookkeeping(node)
        and not (node.graph is program.graph and _is_at_the_edge(node, edges))
    }
    real = {node: leftover for node, leftover in leftovers.items() if not _is_quantize(node)}
    for leftover in real.values():  # in execution order, so an input's own cause is settled
        _blame(leftover, real)
    for leftover in real.values():
        while leftover.cause and leftover.cause.cause:
            leftover.cause = leftover.cause.cause
    for node, leftover in leftovers.items():
        if node not in real:
            sides = (_users, _inputs) if "dequantize" in graphs.op_name(node.target) else (_inputs, _users)
            near = [real[other] for side in sides for other in _through(node, side) if other in real]
            if near:
                leftover.role, leftover.cause = "quantize", near[0]
    return list(leftovers.values())


def _blame(leftover: LeftoverNode, real: dict[Node, LeftoverNode]) -> None:
    node, reason = leftover.node, leftover.node.meta.get(REASON, "")
    suspects = [
        other
        for other in _through(node, _inputs)
        if _BLAMES_INPUT.search(reason) or _passes_on_its_dtype(other, reason)
    ]
    suspects += _through(node, _users) if _BLAMES_USER.search(reason) else []
    for suspect in filter(None, map(real.get, suspects)):
        root = suspect
        while root.cause:
            root = root.cause
        if root is not leftover:
            leftover.role, leftover.cause = "knock-on", root
            return


def _passes_on_its_dtype(source: Node, reason: str) -> bool:
    named = {graphs.dtype_name(tensor) for tensor in graphs.tensors(source.meta.get("val"))} - {"float32"}
    return any(re.search(rf"\b{name}\b", reason) for name in named)


def _is_quantize(node: Node) -> bool:
    return node.op == "call_function" and graphs.is_quantize(graphs.op_name(node.target))


def _is_at_the_edge(node: Node, edges: set[str]) -> bool:
    """A quantise node at an input or a dequantise node at an output, as every integer model has."""
    if not _is_quantize(node):
        return False
    if "dequantize" in graphs.op_name(node.target):
        return all(user.op == "output" for user in node.users)
    return node.args[0].op == "placeholder" and node.args[0].name in edges


def _inputs(node: Node) -> list[Node]:
    return node.all_input_nodes


def _users(node: Node) -> list[Node]:
    return list(node.users)


def _through(node: Node, side: Callable[[Node], list[Node]]) -> list[Node]:
    """The neighbours on one side, seen through `getitem` and quantise nodes."""
    found = []
    for other in side(node):
        transparent = other.target is operator.getitem or _is_quantize(other)
        found += _through(other, side) if transparent else [other]
    return found
