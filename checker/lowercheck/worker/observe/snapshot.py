"""A graph as it stood at one moment: enough to compare it with another, and to run it."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram, ExportGraphSignature
from torch.fx import GraphModule, Node
from torch.utils.weak import WeakIdKeyDictionary

from lowercheck.backends import BACKENDS
from lowercheck.backends.base import Meta
from lowercheck.worker.compat.names import schema_of, writes_to
from lowercheck.worker.graphs import attribute, op_name, tensor_digest

_LAYOUTS = [backend.layout for backend in BACKENDS.values() if backend.layout]
_FOLDINGS = [backend.is_folded for backend in BACKENDS.values() if backend.is_folded]
_LITERALS = {int, float, bool, str, type(None), torch.dtype}
_SEQUENCES = (list, tuple)
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_UNBACKED = re.compile(r"\bz?uf?\d+\b")  # every retrace numbers these anew


class Ref(NamedTuple):
    """The value of another op."""

    key: int


class Form(NamedTuple):
    """What an op is, whatever its name and its neighbours."""

    name: str  # the operator's, or "input", "constant", "branch", "module" or "output"
    arguments: str
    dtypes: Any
    shapes: Any
    layout: Any


@dataclass(slots=True, eq=False)
class Op:
    key: int
    kind: str  # as in FX, with "constant" and "branch" told apart
    form: Form
    target: Any  # for a constant its tensor, for a branch its snapshot
    args: Any
    kwargs: Any
    inputs: list[int]
    source: str | None = None  # a constant's name in the model
    folded: bool = False  # its quantisation lives in metadata, so the op alone is not what it means
    modules: dict[str, tuple[str, str]] | None = None  # its node's `nn_module_stack`
    stack: str = ""  # its node's `stack_trace`


_Known = dict[Node, tuple[Op, tuple[object, ...]]]  # each node's op, and what it was made from


@dataclass(eq=False)
class Snapshot:
    ops: list[Op]
    labels: list[str] | None  # of its outputs: "output", "input", or "buffer" and a name

    @functools.cached_property
    def everything(self) -> list[Op]:
        """Its ops and those of its branches."""
        return self.ops + [inner for op in self.ops if op.kind == "branch" for inner in op.target.everything]

    @functools.cached_property
    def identity(self) -> list[int]:
        """Equal for two graphs that differ only in names and in the order of their nodes."""
        hashes: dict[int, int] = {}
        for op in self.ops:
            inner = tuple(op.target.identity) if op.kind == "branch" else None
            hashes[op.key] = hash((op.form, inner, *[hashes.get(key) for key in op.inputs]))
        return sorted(hashes.values())

    @functools.cached_property
    def is_folded(self) -> bool:
        return any(op.folded for op in self.everything)

    def live(self) -> "Snapshot":
        """Without the calls that nothing uses."""
        needed, kept = set[int](), []
        for op in reversed(self.ops):
            if op.key in needed or op.kind != "call_function" or _has_effect(op):
                needed.update(op.inputs)
                kept.append(op)
        return Snapshot(kept[::-1], self.labels)


def _has_effect(op: Op) -> bool:
    schema = schema_of(op.target)
    return schema is not None and (schema.is_mutable or not schema.returns)


class Snapshotter:
    """Takes snapshots. Most passes touch few nodes, so it keeps what it worked out for the last graph."""

    def __init__(self) -> None:
        self._keys = itertools.count()
        self._known: _Known = {}
        self._forms = WeakIdKeyDictionary()
        self._last: Snapshot | None = None

    def take(
        self,
        module: GraphModule,
        program: ExportedProgram | None = None,
        signature: ExportGraphSignature | None = None,
    ) -> Snapshot:
        """`program` says which placeholders are constants. A branch has none."""
        signature = signature or (program and program.graph_signature)
        known: _Known = {}
        ops = self._ops(module, _constants(module, program, signature), known)
        self._known = known
        labels = _labels(signature) if signature else None
        if self._last is None or self._last.ops != ops or self._last.labels != labels:
            self._last = Snapshot(ops, labels)
        return self._last

    def forget(self) -> None:
        """For code that may write through `.data`, which a tensor's version does not count."""
        self._known, self._forms = {}, WeakIdKeyDictionary()

    def _ops(self, module: GraphModule, constants: dict[Node, tuple[str, Any]], known: _Known) -> list[Op]:
        ops, inputs = [], 0
        for node in module.graph.nodes:
            meta, held, source = node.meta, None, None
            if node.op == "placeholder":
                source, held = constants.get(node, (None, inputs))
                inputs += source is None
            elif node.op in ("get_attr", "call_module"):
                source, held = node.target, attribute(node)
            version = _version(held) if source else 0
            placed, folded = _first(_LAYOUTS, meta), bool(_first(_FOLDINGS, meta))
            marks = (node.target, node.args, node.kwargs, meta.get("val"), held, placed, folded)
            op, old = self._known.get(node, (None, ()))
            # Identity settles nearly all of them, and much faster.
            is_same = op and (all(map(operator.is_, marks, old)) or all(map(_same, marks, old)))
            if op is None or not is_same or old[-1] != version or op.kind == "branch":
                key = op.key if op else next(self._keys)
                op = self._op(node, key, held, source, placed, known)
                op.folded, op.modules = folded, meta.get("nn_module_stack")
                op.stack = meta.get("stack_trace") or ""
            known[node] = (op, (*marks, version))
            ops.append(op)
        return ops

    def _op(self, node: Node, key: int, held: Any, source: str | None, placed: object, known: _Known) -> Op:
        if isinstance(held, GraphModule) and node.op != "call_module":
            branch = Snapshot(self._ops(held, {}, known), None)
            return Op(key, "branch", Form("branch", "", None, None, None), branch, (), {}, [])
        if source is not None and node.op != "call_module":
            return Op(key, "constant", self._constant(held), held, (), {}, [], source)
        dtypes, shapes, layout = _described(node.meta.get("val"))
        layout = (layout, str(placed)) if placed else layout
        if node.op == "placeholder":
            return Op(key, "input", Form("input", str(held), dtypes, shapes, layout), None, (), {}, [])
        inputs: list[int] = []
        args, text = _frozen(node.args, known, inputs)
        kwargs, keywords = _frozen(node.kwargs, known, inputs) if node.kwargs else ({}, "")
        if node.op == "output":
            return Op(key, "output", Form("output", "", None, None, None), None, args, {}, inputs)
        text = f"{text[1:-1]}, {keywords}" if keywords else text[1:-1]
        target = held if node.op == "call_module" else node.target
        name = type(held).__name__ if node.op == "call_module" else _name(target)
        return Op(key, node.op, Form(name, text, dtypes, shapes, layout), target, args, kwargs, inputs)

    def _constant(self, value: object) -> Form:
        if not isinstance(value, torch.Tensor):
            return Form("constant", type(value).__name__, *_described(value))
        # A pass may give a tensor another shape through `.data`, which leaves its version as it was.
        state = writes_to(value), value.dtype, value.shape, value.layout is torch.strided and value.stride()
        noted, form = self._forms.get(value, (None, None))
        if noted != state:
            form = Form("constant", tensor_digest(value), *_described(value))
            self._forms[value] = state, form
        return form


def _frozen(value: Any, known: _Known, inputs: list[int]) -> tuple[Any, str]:
    """An argument with its nodes as references, and as text. It adds those nodes' keys to `inputs`."""
    if type(value) in _LITERALS:
        return value, repr(value)
    if isinstance(value, Node):
        # A pass may leave nodes out of order, for a later one to sort.
        inputs.append(known[value][0].key if value in known else -1)
        return Ref(inputs[-1]), "%"
    if isinstance(value, _SEQUENCES):
        parts = [_frozen(item, known, inputs) for item in value]
        items, text = [item for item, _ in parts], ", ".join([text for _, text in parts])
        return items if isinstance(value, list) else tuple(items), f"[{text}]"
    if isinstance(value, dict):
        named = {name: _frozen(item, known, inputs) for name, item in value.items()}
        texts = [f"{name}={text}" for name, (_, text) in sorted(named.items())]
        return {name: item for name, (item, _) in named.items()}, ", ".join(texts)
    if isinstance(value, torch.Tensor):
        return value, f"tensor {tensor_digest(value)}"
    return value, str(_size(value)) if isinstance(value, _SYMBOLS) else repr(value)


def _first(readers: Sequence[Callable[[Meta], object]], meta: Meta) -> object:
    for read in readers:
        if found := read(meta):
            return found
    return None


def _same(first: object, second: object) -> bool:
    return first is second or (type(first) is int and first == second)


def _version(value: object) -> int:
    return writes_to(value) if isinstance(value, torch.Tensor) else 0


_name = functools.cache(op_name)


def _described(value: Any) -> tuple[Any, Any, Any]:
    """Dtypes, shapes, and whether it is channels-last."""
    if isinstance(value, torch.Tensor):
        shape = tuple([size if type(size) is int else _size(size) for size in value.shape])
        strides = value.stride() if len(shape) >= 4 and value.layout == torch.strided else None
        last = (
            strides and shape[1] != 1 and _is_one(strides[1]) and shape[-1] != 1 and not _is_one(strides[-1])
        )
        return value.dtype, shape, "channels-last" if last else None
    if isinstance(value, list | tuple) and value:
        dtypes, shapes, layouts = zip(*map(_described, value), strict=True)
        return dtypes, shapes, layouts if any(layouts) else None
    return None, None, None


def _is_one(stride: int | torch.SymInt) -> bool:
    return type(stride) is int and stride == 1  # comparing a symbol would add a guard to the program


def _size(symbol: torch.SymInt) -> int | str:
    return _expression(symbol.node.expr)


@functools.cache
def _expression(expression: Any) -> int | str:
    return int(expression) if expression.is_Integer else _UNBACKED.sub("u", str(expression))


def _constants(
    module: GraphModule, program: ExportedProgram | None, signature: ExportGraphSignature
) -> dict[Node, tuple[str, Any]]:
    if not program:
        return {}
    placeholders, specs = module.graph.find_nodes(op="placeholder"), signature.input_specs
    by_name = {spec.arg.name: spec for spec in specs}
    found = [by_name.get(node.name) for node in placeholders]
    if len(specs) == len(placeholders) and not all(found):  # a retrace may rename them
        found = specs
    state, others = program.state_dict, program.constants
    return {
        node: (spec.target, state[spec.target] if spec.target in state else others.get(spec.target))
        for node, spec in zip(placeholders, found, strict=True)
        if spec and spec.target
    }


def _labels(signature: ExportGraphSignature) -> list[str]:
    kinds = {"USER_OUTPUT": "output", "USER_INPUT_MUTATION": "input", "TOKEN": "input"}
    return [kinds.get(spec.kind.name) or f"buffer {spec.target}" for spec in signature.output_specs]
