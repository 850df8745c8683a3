"""Skipping work that ExecuTorch and torch repeat for no effect. Every `.pte` stays byte-identical.

They apply only to the releases in `releases.py`, and `LOWERCHECK_SHORTCUTS=0` turns them off.
"""

import functools
import importlib.metadata
import keyword
import os
from collections.abc import Callable
from typing import Any

import torch
from executorch.exir import pass_base
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx import GraphModule, Node
from torch.fx.immutable_collections import immutable_list

from lowercheck.ownership import is_installed
from lowercheck.worker.compat.names import real_tensors
from lowercheck.worker.compat.patching import find, wrap, wrap_attribute
from lowercheck.worker.compat.releases import TORCH_FOR, series


def wanted() -> bool:
    return os.environ.get("LOWERCHECK_SHORTCUTS") != "0"


def are_installed() -> bool:
    return isinstance(vars(GraphModule).get("_code"), _OnDemand)


def install() -> None:
    tested = TORCH_FOR.get(_series("executorch")) == _series("torch")
    # An editable install may have the version of a tested release, but not its code.
    if not wanted() or not tested or not is_installed(pass_base.__file__):
        return
    _generate_code_on_demand()
    wrap_attribute(FakeTensorMode, "dispatch", _dispatch)
    wrap_attribute(pass_base._ExportPassBase, "_fx", _retrace)
    wrap_attribute(pass_base._ExportPassBase.ExportInterpreter, "run_node", _run_node)
    wrap("torch._higher_order_ops.executorch_call_delegate:call_delegate_cpu", _call_delegate)
    _list_composite_operators_once()
    # Older releases of torch copy each node's whole history at every retrace. Nothing ever changes one.
    find("torch.fx.traceback:NodeSource").__deepcopy__ = lambda self, _: self


def _series(package: str) -> str:
    return series(importlib.metadata.version(package))


# --- A graph module's Python code is generated after every pass, and almost never run.

_GENERATED = ("_code", "_lineno_map", "_prologue_start")
_CODEGENS = (torch.fx.graph.CodeGen, torch.fx.graph._PyTreeCodeGen)


class _OnDemand:
    """An attribute that `recompile` sets."""

    def __init__(self, name: str, recompile: Callable[[Any], Any]) -> None:
        self._name, self._recompile = name, recompile

    def __get__(self, module: Any, kind: Any) -> Any:
        if module is None:
            return self if self._name != "forward" else GraphModule.forward
        self._recompile(module)
        return getattr(module, self._name)


class _CodeOnDemand:
    """What `recompile` returns."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)


def _are_arguments(names: list[str]) -> bool:
    return len(set(names)) == len(names) and all(n.isidentifier() and not keyword.iskeyword(n) for n in names)


def _generate_code_on_demand() -> None:
    stock = GraphModule.recompile
    forward = _OnDemand("forward", stock)

    def recompile(self: GraphModule) -> Any:
        graph, codegen = self._graph, self._graph._codegen
        names = [node.target for node in graph.find_nodes(op="placeholder", sort=False)]
        if type(codegen) is torch.fx.graph._PyTreeCodeGen:
            arguments, self._in_spec, self._out_spec = codegen.pytree_info
        else:
            arguments = []
        # A name that is no argument's makes the stock function raise, and then so must this one.
        if not (_are_arguments(names) and _are_arguments(arguments)) or type(codegen) not in _CODEGENS:
            return stock(self)
        for name in _GENERATED:
            vars(self).pop(name, None)
        type(self).forward = forward  # each graph module has a class of its own
        return _CodeOnDemand(functools.partial(stock, self))

    def with_code(reduce: Callable[..., Any], self: Any, *args: Any) -> Any:
        stock(self)
        return reduce(self, *args)

    GraphModule.recompile = recompile
    for name in _GENERATED:
        setattr(GraphModule, name, _OnDemand(name, stock))
    for name in ("__reduce__", "__reduce_package__"):
        wrap_attribute(GraphModule, name, with_code)


# --- Each of some 100 passes works out the same output shapes from the same input shapes.

_PURE_NAMESPACES = {"aten", "prims", "quantized_decomposed", "dim_order_ops", "tosa", "et_vk"}
_LITERALS = {int, float, bool, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format}
_CPU, _META = torch.device("cpu"), torch.device("meta")
_shapes: dict[Any, Any] = {}


class _Unusual(Exception):
    """Symbolic sizes, real data, or anything else that only the stock code handles."""


@functools.cache
def _is_pure(target: object) -> bool:
    schema = getattr(target, "_schema", None)
    return (
        schema is not None
        and schema.name.partition("::")[0] in _PURE_NAMESPACES
        and bool(schema.returns)
        and not schema.is_mutable
        and all(value.alias_info is None for value in schema.returns)
    )


def _described(value: Any, mode: FakeTensorMode, tensors: list[FakeTensor]) -> Any:
    kind = type(value)
    if kind is FakeTensor:
        dtype = value.dtype
        if value.fake_mode is not mode or value.constant is not None or value._has_symbolic_sizes_strides:
            raise _Unusual
        if dtype.is_complex or value.layout is not torch.strided or value.fake_device != _CPU:
            raise _Unusual
        tensors.append(value)
        return (dtype, value.shape, value.stride(), value.storage_offset(), value.requires_grad)
    if kind in _LITERALS:
        return kind, value
    if kind is tuple or kind is list or kind is immutable_list:
        return tuple([_described(item, mode, tensors) for item in value])
    raise _Unusual


def _remembered(
    route: str, mode: FakeTensorMode, target: Any, args: Any, kwargs: Any, compute: Callable[[], Any]
) -> Any:
    inputs: list[FakeTensor] = []
    try:
        arguments = _described((args, tuple(kwargs.items())) if kwargs else args, mode, inputs)
    except _Unusual:
        return compute()
    key = (route, target, arguments, torch.is_grad_enabled(), torch.get_default_dtype())
    known = _shapes.get(key)
    if known:
        container, outputs = known
        with real_tensors():
            empties = [
                torch.empty_strided(shape, stride, dtype=dtype, device=_META)
                for dtype, shape, stride, *_ in outputs
            ]
        fakes = [FakeTensor(mode, empty, _CPU) for empty in empties]
        return container(fakes) if container else fakes[0]
    result = compute()
    if known is None and inputs:
        _shapes[key] = _recipe(result, mode, inputs)
    return result


def _recipe(result: Any, mode: FakeTensorMode, inputs: list[FakeTensor]) -> Any:
    """How to make `result` again, or False where its tensors are more than a dtype, sizes and strides."""
    container = type(result) if type(result) in (tuple, list) else None
    values, outputs = result if container else [result], list[Any]()
    try:
        described = _described(values, mode, outputs)
    except _Unusual:
        return False
    own = {tensor.untyped_storage()._cdata for tensor in outputs} - {
        t.untyped_storage()._cdata for t in inputs
    }
    fresh = len(own) == len(values) and all(type(value) is FakeTensor for value in values)
    return fresh and not any(offset or grad for *_, offset, grad in described) and (container, described)


def _dispatch(
    stock: Callable[..., Any], mode: FakeTensorMode, func: Any, kinds: Any, args: Any = (), kwargs: Any = None
) -> Any:
    if not _is_pure(func) or not mode.cache_enabled or mode.propagate_real_tensors:
        return stock(mode, func, kinds, args, kwargs)
    return _remembered(
        "dispatch", mode, func, args, kwargs, functools.partial(stock, mode, func, kinds, args, kwargs)
    )


def _call_delegate(stock: Callable[..., Any], lowered: Any, *args: Any) -> Any:
    """Each retrace of a lowered program builds every partition's original module again, and runs it."""
    compute = functools.partial(stock, lowered, *args)
    mode = next((arg.fake_mode for arg in args if type(arg) is FakeTensor), None)
    return _remembered("delegate", mode, lowered, args, None, compute)


def _split(value: Any) -> tuple[Any, Any]:
    """A retraced argument as its fake value and as its node."""
    kind = type(value)
    if kind is pass_base.ProxyValue:
        return value.data, value.node
    if kind in _LITERALS:
        return value, value
    if kind is tuple or kind is list or kind is immutable_list:
        pairs = [_split(item) for item in value]
        return kind([data for data, _ in pairs]), kind([node for _, node in pairs])
    raise _Unusual


def _retrace(
    stock: Callable[..., Any], self: Any, kind: str, target: Any, args: Any, kwargs: Any, meta: Any
) -> Any:
    """`_fx` for a call whose output shapes are known, without its six walks over the arguments."""
    mode, tracer = self.fake_tensor_mode, self.tracer
    if kind != "call_function" or not _is_pure(target) or type(args) is not tuple:
        return stock(self, kind, target, args, kwargs, meta)
    try:
        (data, nodes), (keyword_data, keyword_nodes) = _split(args), _split(tuple(kwargs.values()))
    except _Unusual:
        return stock(self, kind, target, args, kwargs, meta)
    traced = []

    def compute() -> Any:
        traced.append(stock(self, kind, target, args, kwargs, meta))
        return traced[0].data

    value = _remembered("retrace", mode, target, data, dict(zip(kwargs, keyword_data, strict=True)), compute)
    if traced:
        return traced[0]
    name = (
        tracer.graph._target_to_str(target.overloadpacket.__name__)
        if isinstance(target, torch._ops.OpOverload)
        else None
    )
    node = tracer.create_node(kind, target, nodes, dict(zip(kwargs, keyword_nodes, strict=True)), name)
    node.meta.update(meta.data)
    if type(value) is FakeTensor:
        node.meta["val"], node.meta["tensor_meta"] = value, None
    else:
        tracer.set_metadata(node, value)
    return pass_base.ProxyValue(value, tracer.proxy(node))


class _NodeText:
    def __init__(self, node: Node) -> None:
        self._node = node

    def __str__(self) -> str:
        return self._node.format_node()


def _run_node(_: Callable[..., Any], self: Any, node: Node) -> Any:
    """The stock method formats each node, for an error message that is rarely needed."""
    self.node, self.callback.node_debug_str = node, _NodeText(node)
    return torch.fx.Interpreter.run_node(self, node)


# --- Every decomposition table looks up a thousand operators, once for each namespace.


def _list_composite_operators_once() -> None:
    utilities = find("torch._export.utils")
    materialize = utilities._materialize_cpp_cia_ops = functools.cache(utilities._materialize_cpp_cia_ops)

    def collect(stock: Callable[[], Any]) -> Any:
        materialize.cache_clear()
        return stock()

    for module in ("exported_program", "decomp_utils"):
        wrap(f"torch.export.{module}:_collect_all_valid_cia_ops", collect)
