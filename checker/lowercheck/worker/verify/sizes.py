"""Calls at both ends of each dynamic size."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import sympy
import torch
from torch import Tensor
from torch.export import ExportedProgram

from lowercheck.ownership import Ownership
from lowercheck.worker import graphs, locations
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.verify.calls import Call, Size

Values = dict[sympy.Symbol, int]
_AFFORDABLE = 2e9  # multiplications, or twice the example's where that is more
_TRIES = 4
_NEARBY = 256  # how far from an end to look for a size that meets the program's conditions


class SizeEnd(NamedTuple):
    """Calls to try until the model takes one, each with what it leaves unchecked."""

    calls: list[tuple[Call, str | None]]
    refused: str | None  # what is unchecked when it takes none


class Sizes:
    def __init__(
        self, ownership: Ownership, example: Call, program: ExportedProgram, declared: Mapping[int, Any]
    ):
        """`declared` has the `dynamic_shapes` entry of each example tensor, by its id."""
        self._method, self._program, self._inputs = example.method, program, example.inputs
        kinds = [spec.kind.name for spec in program.graph_signature.input_specs]
        placeholders = program.graph.find_nodes(op="placeholder")
        nodes = [node for node, kind in zip(placeholders, kinds, strict=True) if kind == "USER_INPUT"]
        self._axes: dict[tuple[int, int], sympy.Expr] = {}
        self._example: Values = {}
        self._sizes: dict[sympy.Symbol, Size] = {}
        self._fixed: dict[tuple[int, int], Size] = {}
        self._guards: list[sympy.Basic] = []
        for index, (node, value) in enumerate(zip(nodes, example.inputs, strict=True)):
            for axis, size in enumerate(node.meta["val"].shape if isinstance(value, Tensor) else ()):
                dim = _entry(declared.get(id(value)), axis, value.dim())
                name = f"`{dim.__name__}`" if hasattr(dim, "__name__") else f"axis {axis} of `{node.name}`"
                found = Size(name, value.shape[axis], "fixed", locations.near_node(ownership, node))
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    self._add(index, axis, size, found)
                elif dim is not None and not isinstance(dim, int) and dim != torch.export.Dim.STATIC:
                    self._fixed[index, axis] = found

    def ends(self) -> Iterator[SizeEnd]:
        tops: Values = {}
        for symbol, example in self._example.items():
            low, high = self._range(symbol)
            top = tops[symbol] = 2 * example + 1 if high is None else high
            yield from self._towards({symbol: low}, self._sizes[symbol])
            yield from self._towards({symbol: top}, self._sizes[symbol])
        if len(tops) > 1:
            yield from self._towards(
                tops, min(self._sizes.values(), key=lambda size: size.declared != "open")
            )
        for (index, axis), size in self._fixed.items():
            yield SizeEnd(list(self._unfixed(index, axis, size)), None)  # a model that refuses does fix it

    def _add(self, index: int, axis: int, size: torch.SymInt, found: Size) -> None:
        expression = self._axes[index, axis] = size.node.expr
        environment = size.node.shape_env
        self._guards = self._guards or [environment.replace(guard.expr) for guard in environment.guards]
        unknown = expression.subs(self._example)
        if len(unknown.free_symbols) == 1:
            (symbol,), length = unknown.free_symbols, self._inputs[index].shape[axis]
            solutions = [length] if unknown == symbol else sympy.solve(unknown - length, symbol)
            self._example[symbol] = int(solutions[0])
            self._sizes[symbol] = found._replace(declared="bounded" if self._range(symbol)[1] else "open")

    def _range(self, symbol: sympy.Symbol) -> tuple[int, int | None]:
        bounds = self._program.range_constraints.get(symbol)
        if bounds is None:
            return 2, None
        return max(int(bounds.lower), 1), int(bounds.upper) if bounds.upper.is_Integer else None

    def _towards(self, wanted: Values, size: Size) -> Iterator[SizeEnd]:
        budget = max(_AFFORDABLE, 2 * self._work(self._example)) if self._grows(wanted) else math.inf
        calls: list[tuple[Call, str | None]] = []
        values, why = self._valid(wanted), None
        goal = self._said(values, wanted)
        while values != self._example and len(calls) < _TRIES:
            if budget < math.inf and self._work(values) > budget:
                why = why or "is too costly to run"
            else:
                shapes = {place: int(expression.subs(values)) for place, expression in self._axes.items()}
                call = Call(self._method, self._resized(shapes), self._said(values, wanted), size)
                calls.append((call, why and f"{goal} {why}, so {call.origin} was tried instead"))
                why = why or "is refused by the model itself"
            example = self._example
            values = self._valid(
                {key: example[key] + int((values[key] - example[key]) / 2) for key in wanted}
            )
        if why:
            yield SizeEnd(calls, f"{goal} {why}")

    def _grows(self, wanted: Values) -> bool:
        return any(value > self._example[symbol] for symbol, value in wanted.items())

    def _valid(self, wanted: Values) -> Values:
        """Each size as near to the wanted one as export's conditions allow, such as that it is even."""
        values = dict(self._example)
        for symbol, value in wanted.items():
            guards = [guard for guard in self._guards if symbol in guard.free_symbols]
            for near in range(value, values[symbol], 1 if value < values[symbol] else -1)[:_NEARBY]:
                if all(guard.subs(values | {symbol: near}) != sympy.false for guard in guards):
                    values[symbol] = near
                    break
        return values

    def _said(self, values: Values, symbols: Values) -> str:
        def length(symbol: sympy.Symbol) -> int:
            return int(next(size for size in self._axes.values() if size.has(symbol)).subs(values))

        return " and ".join(f"{self._sizes[symbol].name} at {length(symbol)}" for symbol in symbols)

    def _work(self, values: Values) -> float:
        """Roughly the multiplications of one call. A count, since a time would differ from run to run."""
        lengths: dict[sympy.Expr, float] = {}

        def length(size: int | torch.SymInt) -> float:
            if isinstance(size, int):
                return size
            if (expression := size.node.expr) not in lengths:
                known = expression.subs(values)
                lengths[expression] = float(known) if known.is_number else 1
            return lengths[expression]

        total = 0.0
        for node in filter(graphs.is_call, self._program.graph.nodes):
            terms, name = 16.0, graphs.op_name(node.target)
            operands = graphs.tensors([each.meta.get("val") for each in node.all_input_nodes])
            if name.startswith(("aten.linear", "aten.conv")) and len(operands) > 1:
                terms += math.prod(map(length, operands[1].shape[1:]))
            elif name.startswith(("aten.matmul", "aten.bmm", "aten.mm", "aten.scaled_dot")):
                terms += length(operands[-1].shape[-2:][0])
            total += terms * sum(
                math.prod(map(length, each.shape)) for each in graphs.tensors(node.meta.get("val"))
            )
        return total

    def _unfixed(self, index: int, axis: int, size: Size) -> Iterator[tuple[Call, None]]:
        example = size.example
        equal = [place for place in self._fixed if self._inputs[place[0]].shape[place[1]] == example]
        alike = [place for place in equal if place[1] == axis]
        for places in dict.fromkeys(map(tuple, ([(index, axis)], alike, equal))):
            inputs = self._resized(dict.fromkeys(places, 2 * example))
            yield Call(self._method, inputs, f"{size.name} at {2 * example}", size), None

    def _resized(self, lengths: Mapping[tuple[int, int], int]) -> list[Any]:
        inputs = list(self._inputs)
        for (index, axis), length in lengths.items():
            inputs[index] = stretched(inputs[index], axis, length)
        return inputs


def stretched(tensor: Tensor, axis: int, length: int) -> Tensor:
    """Cut or repeated, so that its values stay valid. Integers that count up, as positions do, count on."""
    have = tensor.shape[axis]
    if not have:
        return tensor.new_zeros(*tensor.shape[:axis], length, *tensor.shape[axis + 1 :])
    steps = torch.arange(length)
    result = tensor.index_select(axis, steps % have)
    if have > 2 and tensor.dtype in (torch.int32, torch.int64) and bool((tensor.diff(dim=axis) == 1).all()):
        result.movedim(axis, -1).add_(steps // have * have)
    return result


def declared_by_tensor(values: Any, shapes: Any) -> dict[int, Any]:
    """The `dynamic_shapes` entry of each tensor in `values`, by its id."""
    if not isinstance(shapes, Mapping | list | tuple):
        return {}
    if isinstance(values, Tensor):
        return {id(values): shapes}
    if isinstance(values, Mapping) and isinstance(shapes, Mapping):
        pairs = [(value, shapes.get(key)) for key, value in values.items()]
    else:
        children = pytree.tree_flatten(values, is_leaf=lambda value: value is not values)[0]
        pairs = [pair for pair in zip(children, shapes, strict=False) if pair[0] is not values]
    return {key: entry for pair in pairs for key, entry in declared_by_tensor(*pair).items()}


def _entry(shape: Any, axis: int, rank: int) -> Any:
    entries = shape if isinstance(shape, Mapping) else dict(enumerate(shape or ()))
    return entries.get(axis, entries.get(axis - rank))
