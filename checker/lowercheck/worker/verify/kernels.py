"""Doing a CPU kernel's work on torch: where it is missing here, the team's own, or suspected."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir import schema
from torch.fx import Node

from lowercheck.worker import graphs
from lowercheck.worker.compat.names import OpOverload, pytree, schema_of
from lowercheck.worker.observe.kernels import kernel_name
from lowercheck.worker.verify import interpreter
from lowercheck.worker.verify.pausing import Pause


def name_of(operator: schema.Operator) -> str:
    """As the runtime's registry has it."""
    return f"{operator.name}.{operator.overload}".rstrip(".")


def of_node(node: Node) -> str | None:
    found = schema_of(node.target)
    return kernel_name(found) if found else None


@functools.cache
def functional(kernel: str) -> OpOverload | None:
    """The operator that `kernel` is the out variant of. None for the runtime's own bookkeeping."""
    namespace, _, rest = kernel.partition("::")
    name, _, overload = rest.partition(".")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    own = schema_of(getattr(packet, overload or "default", None))
    if packet is None or own is None or not any(argument.is_out for argument in own.arguments):
        return None
    wanted = [(each.name, str(each.type)) for each in own.arguments if not each.is_out]
    for candidate in (getattr(packet, each) for each in packet.overloads()):
        declared = graphs.declared_arguments(candidate)
        takes = [(each.name, str(each.type)) for each in declared if not each.is_out]
        # A factory's out variant leaves the dtype and the device to its output.
        rest_is_optional = all(each.kwarg_only for each in declared[len(wanted) :])
        if len(takes) == len(declared) and set(wanted) <= set(takes) and rest_is_optional:
            return candidate
    return None


def on_torch(plan: schema.ExecutionPlan, call: schema.KernelCall) -> Pause:
    operator = plan.operators[call.op_index]
    function = functional(name_of(operator))
    assert function
    out_variant = getattr(function.overloadpacket, operator.overload)
    own = list(zip(graphs.declared_arguments(out_variant), call.args, strict=False))
    given = {each.name: key for each, key in own if not each.is_out}

    def parts(key: int) -> list[int]:
        value = plan.values[key].val
        if isinstance(value, schema.IntList | schema.TensorList | schema.OptionalTensorList):
            return [item for item in value.items if item >= 0]
        return [] if isinstance(value, schema.DoubleList | schema.BoolList) else [key]

    def built(key: int, values: Iterator[Any]) -> Any:
        value = plan.values[key].val
        if isinstance(value, schema.DoubleList | schema.BoolList):
            return value.items
        return (
            [next(values) if item >= 0 else None for item in value.items]
            if hasattr(value, "items")
            else next(values)
        )

    def compute(read: list[Any]) -> list[Any]:
        values = iter(read)
        args = {name: built(key, values) for name, key in given.items()}
        positional = [
            args.pop(each.name) for each in graphs.declared_arguments(function) if not each.kwarg_only
        ]
        name = graphs.op_name(function)
        with interpreter.on_the_cpu(name):
            return pytree.tree_leaves(interpreter.callable_of(name, function)(*positional, **args))

    writes = [part for each, key in own if each.is_out for part in parts(key)]
    return Pause([part for key in given.values() for part in parts(key)], writes, compute)
