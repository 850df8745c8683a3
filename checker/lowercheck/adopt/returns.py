"""Telling whether a project's function returns a model, or a model with its inputs."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from lowercheck.adopt.classes import is_module, only_trains
from lowercheck.adopt.project import Module, Project, Site

_CHAINED = ("eval", "to", "cpu", "cuda", "float", "requires_grad_")  # methods that return the module
_EXPORTS = ("torch.export.export", "torch.export.load")
_MOST_NESTED = 4


def returned_calls(project: Project, name: str) -> Iterator[tuple[str, Site]]:
    """The calls whose results a function returns, each with the full name of what it calls."""
    if found := project.function(name):
        module, function = found
        for value in _returned(function):
            if isinstance(value, ast.Call):
                yield project.full_name(module, value.func), (module, value)


def built_by(project: Project, name: str, callers: tuple[str, ...] = ()) -> str | None:
    """The class or library function that makes what a call of `name` gives, if that is a model."""
    if not project.function(name):
        return name if is_module(project, name) and not only_trains(project, name) else None
    if name in callers or len(callers) >= _MOST_NESTED:
        return None
    found = (built_by(project, called, (*callers, name)) for called, _ in returned_calls(project, name))
    return next(filter(None, found), None)


def returns_model_and_inputs(
    project: Project, module: Module, function: ast.FunctionDef, through_helper: bool = True
) -> bool:
    """Whether it returns a model with its inputs, itself or from a helper."""
    for returned in _returned(function):
        match returned:
            case ast.Tuple(elts=[model, args]) if _are_model_and_inputs(
                project, module, function, model, args
            ):
                return True
            case ast.Dict(keys=keys) if {"model", "args"} <= {getattr(key, "value", 0) for key in keys}:
                return True
            case ast.Call(func=called):
                name = project.full_name(module, called)
                helper = project.function(name) if through_helper else None
                if name in _EXPORTS or (
                    helper and returns_model_and_inputs(project, *helper, through_helper=False)
                ):
                    return True
    return False


def _are_model_and_inputs(
    project: Project, module: Module, function: ast.FunctionDef, model: ast.expr, args: ast.expr
) -> bool:
    made, example = _origin(function, model), _origin(function, args)
    if not (isinstance(made, ast.Call) and isinstance(example, ast.Tuple)):
        return False
    if built_by(project, project.full_name(module, made.func)):
        return True
    is_tensor = project.full_name(module, made.func).startswith("torch.")
    return not is_tensor and any(name.startswith("torch.") for name, _ in project.calls(module, example))


def _returned(function: ast.FunctionDef) -> list[ast.expr]:
    returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
    return [_origin(function, node.value) for node in returns if node.value]


def _origin(function: ast.FunctionDef, value: ast.expr) -> ast.expr:
    """The expression that a value comes from, through local variables and calls such as `.eval()`."""
    assignments: dict[str, list[ast.expr]] = defaultdict(list)
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            assignments[node.targets[0].id].append(node.value)
    while True:
        match value:
            case ast.Name(id=name) if assignments[name]:
                value = assignments[name].pop()
            case ast.Call(func=ast.Attribute(value=inner, attr=called)) if called in _CHAINED:
                value = inner
            case ast.Call(func=ast.Attribute(attr="DataParallel" | "compile"), args=[inner, *_]):
                value = inner
            case _:
                return value
