"""A cut as Python source. Every name in it is made here, so none of the team's gets in."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import torch
from torch.fx import GraphModule, Node

from lowercheck.worker import graphs
from lowercheck.worker.compat.names import HigherOrderOperator, OpOverload
from lowercheck.worker.shrink.graph import Cut, Graph, NoReproducer, source
from lowercheck.worker.shrink.stand_ins import stand_in

_INDENT = "    "
_OWN_NAMESPACES = ("aten", "prims", "profiler", "quantized_decomposed", "dim_order_ops", "torchao", "llama")


@dataclass
class Source:
    """`text` defines `model`, `inputs` and `dynamic_shapes`. It reads any real values from `tensors`."""

    text: str = ""
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)
    custom_operators: set[str] = field(default_factory=set)
    is_quantized: bool = False


def write(graph: Graph, cut: Cut, seed: int | None) -> Source:
    """With a seed, random tensors stand in for the real ones."""
    return _Writer(graph, cut, seed).write()


class _Writer:
    def __init__(self, graph: Graph, cut: Cut, seed: int | None) -> None:
        self._graph, self._cut, self._seed = graph, cut, seed
        is_quantized = any(graphs.is_quantize(graphs.op_name(call.target)) for call in cut.calls)
        self._made = Source(is_quantized=is_quantized)
        self._names: dict[Node, str] = {}
        self._counts: Counter[str] = Counter()
        self._members: list[str] = []
        self._inputs: dict[str, tuple[str, str]] = {}  # each one's value and its dynamic sizes

    def write(self) -> Source:
        body = self._body(self._graph.nodes(self._cut))
        outputs = [self._names[node] for node in self._graph.outputs(self._cut)]
        members = ["def __init__(self):", *_indented(["super().__init__()", *self._members]), ""]
        forward = [f"def forward({', '.join(['self', *self._inputs])}):"]
        forward += _indented([*body, f"return {_tuple(outputs)}"])
        values, sizes = ([entry[index] for entry in self._inputs.values()] for index in (0, 1))
        lines = [
            "class Model(torch.nn.Module):",
            *_indented([*(members if self._members else []), *forward]),
            "",
            "",
            f"torch.manual_seed({self._seed or 0})",
            "model = Model().eval()",
            *(
                ["inputs = (", *_indented(f"{value}," for value in values), ")"]
                if values
                else ["inputs = ()"]
            ),
            f"dynamic_shapes = {_tuple(sizes) if set(sizes) - {'None'} else None}",
        ]
        self._made.text = "\n".join(lines)
        return self._made

    def _body(self, nodes: Iterable[Node]) -> list[str]:
        lines = []
        for node in nodes:
            for branch in node.all_input_nodes:
                if branch.op == "get_attr" and branch not in self._names:
                    lines += self._branch(branch)
            call = self._call(node)
            is_item = node.target is operator.getitem
            parts = graphs.op_name(node.target).split(".")
            stem = "item" if is_item else parts[min(1, len(parts) - 1)]
            self._names[node] = self._fresh(re.sub(r"\W", "_", stem).strip("_") + "_")
            value = node.meta.get("val")
            kind = f"  # {graphs.dtype_name(value)}{list(value.shape)}" if torch.is_tensor(value) else ""
            lines.append(call if value is None and not node.users else f"{self._names[node]} = {call}{kind}")
        return lines

    def _branch(self, node: Node) -> list[str]:
        module = graphs.attribute(node)
        if not isinstance(module, GraphModule):
            raise NoReproducer(f"the graph holds a {type(module).__name__}, which a script cannot spell out")
        name = self._names[node] = self._fresh("branch_")
        parameters = module.graph.find_nodes(op="placeholder")
        self._names |= {parameter: self._fresh("operand_") for parameter in parameters}
        body = self._body(inner for inner in module.graph.nodes if inner.op == "call_function")
        body.append(f"return {self._argument(module.graph.output_node().args[0])}")
        return [f"def {name}({', '.join(self._names[each] for each in parameters)}):", *_indented(body), ""]

    def _call(self, node: Node) -> str:
        if node.target is operator.getitem:
            return f"{self._argument(node.args[0])}[{node.args[1]}]"
        args, kwargs = node.args, node.kwargs
        if re.search(r"assert|^profiler\.|_print", graphs.op_name(node.target)):  # their text is the team's
            args, kwargs = torch.fx.node.map_aggregate(
                (args, kwargs), lambda value: "check" if isinstance(value, str) else value
            )
        words = [*map(self._argument, args), *(f"{key}={self._argument(kwargs[key])}" for key in kwargs)]
        return f"{self._function(node.target)}({', '.join(words)})"

    def _function(self, target: Callable[..., object]) -> str:
        if isinstance(target, OpOverload):
            if target.namespace not in _OWN_NAMESPACES:
                self._made.custom_operators.add(str(target))
            return str(target) if target.namespace == "aten" else f"torch.ops.{target}"
        name = target.__name__
        if isinstance(target, HigherOrderOperator):
            return "torch.cond" if name == "cond" else f"torch.ops.higher_order.{name}"
        for module in (operator, math, torch):
            if getattr(module, name, None) is target:
                return f"{module.__name__}.{name}"
        raise NoReproducer(f"the graph calls {name}, which a script cannot spell out")

    def _argument(self, value: object) -> str:
        if isinstance(value, Node):
            node = source(value, self._cut)
            if node not in self._names:
                self._names[node] = self._outside(node)
            return self._names[node]
        if isinstance(value, list | tuple):
            items = list(map(self._argument, value))
            return f"[{', '.join(items)}]" if isinstance(value, list) else _tuple(items)
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return f'torch.device("{value}")' if isinstance(value, torch.device) else repr(value)

    def _outside(self, node: Node) -> str:
        """A value from the part that was cut away."""
        value, kind = self._graph.values[node], self._graph.kinds[node]
        if not isinstance(value, torch.Tensor):
            if not isinstance(value, bool | int | float | None):
                raise NoReproducer(
                    f"the graph holds a {type(value).__name__}, which a script cannot spell out"
                )
            return self._argument(value)
        name = self._fresh({"USER_INPUT": "x", "PARAMETER": "weight", "BUFFER": "constant"}[kind])
        channels_last = value.dim() == 4 and not value.is_contiguous() and value.dim_order() == (0, 2, 3, 1)
        if self._seed is None:
            self._made.tensors[name] = value if channels_last else value.contiguous()
            text = f'tensors["{name}"]'
        else:
            text = (
                f"({stand_in(value)}).to(memory_format=torch.channels_last)"
                if channels_last
                else stand_in(value)
            )
        if kind == "USER_INPUT":
            self._inputs[name] = text, self._dynamic_sizes(node)
            return name
        if kind == "PARAMETER" and value.is_floating_point():
            self._members.append(f"self.{name} = torch.nn.Parameter({text})")
        else:
            self._members.append(f'self.register_buffer("{name}", {text})')
        return f"self.{name}"

    def _dynamic_sizes(self, node: Node) -> str:
        axes = []
        for axis, size in enumerate(node.meta["val"].shape if self._cut.dynamic else ()):
            if isinstance(size, torch.SymInt) and not size.node.expr.is_Integer:
                least, most = graphs.size_range(size)
                limits = "" if most is None else f"(min={least}, max={most})"
                axes.append(f"{axis}: torch.export.Dim.AUTO{limits}")
        return f"{{{', '.join(axes)}}}" if axes else "None"

    def _fresh(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem]}"


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and _INDENT + line for line in lines]
