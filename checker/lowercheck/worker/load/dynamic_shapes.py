"""A method's dynamic shapes, in a form that a second export after quantisation can take."""

import copy
import inspect
from typing import Any

import torch

from lowercheck.worker import graphs
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.load.models import Method


def by_position(method: Method) -> Any:
    """The quantised module is exported again, and its `forward` names `*args` and `**kwargs` otherwise."""
    shapes = method.dynamic_shapes
    if not shapes or not isinstance(shapes, dict | tuple | list):
        return shapes
    signature = inspect.signature(method.model.forward)
    if not isinstance(shapes, dict):
        names = signature.bind(*method.args, **method.kwargs).arguments
        if not any(signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL for name in names):
            return shapes
        shapes = dict(zip(names, shapes, strict=False))
    positional, keywords = [], copy.copy(shapes)
    for name in signature.bind_partial(*method.args).arguments:
        entry = keywords.pop(name, None)
        positional += (
            list(entry) if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL else [entry]
        )
    for name, parameter in signature.parameters.items():
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            keywords |= keywords.pop(name, {})
    return (*positional, *(keywords.get(name) for name in method.kwargs))


def of_program(method: Method) -> Any:
    """The ranges of a program that came exported."""
    program = method.model
    if not program.range_constraints:
        return None
    values = iter(graphs.tensors(graphs.input_values(program)))  # an integer may be an input too

    def dimension(size: torch.SymInt) -> torch.export.Dim:
        bounds = program.range_constraints.get(size.node.expr)
        if bounds is None or not bounds.upper.is_Integer:
            return torch.export.Dim.AUTO
        return torch.export.Dim.AUTO(min=int(bounds.lower), max=int(bounds.upper))

    def axes(value: torch.Tensor) -> dict[int, torch.export.Dim]:
        return {
            axis: dimension(size) for axis, size in enumerate(value.shape) if isinstance(size, torch.SymInt)
        }

    arguments = (*method.args, *method.kwargs.values())
    return pytree.tree_map(
        lambda leaf: axes(next(values)) if isinstance(leaf, torch.Tensor) else None, arguments
    )
