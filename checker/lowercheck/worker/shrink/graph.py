"""An exported method with the value of every node, so that any part of it can stand alone."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node

from lowercheck.worker import graphs
from lowercheck.worker.load.models import Exported
from lowercheck.worker.verify.outputs import copied


class NoReproducer(Exception):
    """The message tells the user why."""


@dataclass(frozen=True)
class Cut:
    """A part of the graph. What it reads from the rest becomes its inputs and constants."""

    calls: tuple[Node, ...]
    bridged: frozenset[Node] = frozenset()  # left out, with their users reading their first argument
    dynamic: bool = True


class Graph:
    def __init__(self, method: Exported, *, returns_writes: bool) -> None:
        """With `returns_writes`, what is written to a buffer becomes an output."""
        self.program = program = method.program
        self.whole = Cut(tuple(filter(graphs.is_call, program.graph.nodes)))
        self._returns_writes = returns_writes
        self.kinds: dict[Node, str] = {}  # USER_INPUT, PARAMETER or BUFFER
        stored, given, inputs = {**program.state_dict, **program.constants}, iter(method.inputs()), []
        placeholders = program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            self.kinds[node] = spec.kind.name if spec.kind.name in ("USER_INPUT", "PARAMETER") else "BUFFER"
            inputs.append(next(given) if spec.kind.name == "USER_INPUT" else stored.get(spec.target))
        for node in program.graph.nodes:
            varies = any(self.kinds[argument] == "USER_INPUT" for argument in node.all_input_nodes)
            self.kinds.setdefault(node, "USER_INPUT" if varies else "BUFFER")
        recorder = _Recorder(program.graph_module)
        try:
            recorder.run(*copied(inputs), enable_io_processing=False)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise NoReproducer(f"the exported graph cannot be run on the CPU: {reason}") from error
        self.values = recorder.values

    def nodes(self, cut: Cut) -> list[Node]:
        """The calls, each followed by the nodes that pick from its results."""
        return [node for call in cut.calls for node in _with_items(call)]

    def outputs(self, cut: Cut) -> list[Node]:
        nodes = self.nodes(cut)
        read = {source(argument, cut) for node in nodes for argument in node.all_input_nodes}
        returned = [source(node, cut) for node in self.program.graph.output_node().all_input_nodes]
        ends = [
            node
            for node in nodes
            if node not in read and isinstance(self.values[node], torch.Tensor)
            if node.users or (self._returns_writes and graphs.mutates(node.target))
        ]
        kept = set(nodes)
        return list(dict.fromkeys([*(node for node in returned if node in kept), *ends]))

    def can_bridge(self, call: Node) -> bool:
        first = call.args[0] if call.args else None
        given, made = self.values.get(first) if isinstance(first, Node) else None, self.values[call]
        both = isinstance(given, torch.Tensor) and isinstance(made, torch.Tensor)
        return both and (given.shape, given.dtype) == (made.shape, made.dtype)  # type: ignore[union-attr]


def source(node: Node, cut: Cut) -> Node:
    while node in cut.bridged:
        node = node.args[0]
    return node


def operators(cut: Cut) -> int:
    inner = (node for call in cut.calls for top in graphs.branches(call) for node in graphs.all_nodes(top))
    return len(cut.calls) + sum(map(graphs.is_call, inner))


def ancestors(call: Node) -> set[Node]:
    found, waiting = {call}, [call]
    while waiting:
        new = set(waiting.pop().all_input_nodes) - found
        found |= new
        waiting += new
    return found


def _with_items(node: Node) -> Iterable[Node]:
    yield node
    for user in node.users:
        if user.target is operator.getitem:
            yield from _with_items(user)


class _Recorder(Interpreter):
    def __init__(self, module: GraphModule) -> None:
        super().__init__(module)
        self.values: dict[Node, Any] = {}

    def run_node(self, node: Node) -> Any:
        value = super().run_node(node)
        self.values[node] = copied(value)  # a later operator may write to it
        return value
