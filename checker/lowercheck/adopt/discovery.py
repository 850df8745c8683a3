"""Finding a project's likely models.

- Entries that bring their own inputs come first: factories, EagerModelBase classes, Arm-style and .pt2 files.
- Then functions that build a module, and module classes, with guessed inputs.
- A class or function that another model is made of is a part, and is left out. So are losses.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from lowercheck.adopt.classes import ancestry, is_eager_model, is_library_model, is_module, method
from lowercheck.adopt.inputs import Guess, guess_inputs
from lowercheck.adopt.project import Module, Project
from lowercheck.adopt.signatures import constant_arguments, parameters, required

_CHAINED = ("eval", "to", "cpu", "float", "requires_grad_")  # methods that return the module
_EXPORTS = ("torch.export.export", "torch.export.load")


class Candidate(NamedTuple):
    name: str
    key: Literal["factory", "class", "file"]
    reference: str
    import_root: PurePosixPath | None = None  # where a reference to a package is imported from
    kwargs: dict[str, Any] | None = None
    missing: tuple[str, ...] = ()  # arguments that only the user can give
    inputs: list[Guess] | None = None
    wraps_library_model: bool = False


def discover(project: Project) -> list[Candidate]:
    """The likeliest first."""
    finder = _Finder(project)
    found = [*finder.complete(), *finder.builders(), *finder.classes()]
    return sorted(found, key=lambda one: (bool(one.missing), bool(one.inputs), not one.wraps_library_model))


class _Finder:
    """Each kind of search marks what it used, so that the later ones pass over it."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.used: set[str] = set()
        self.call_sites: dict[str, list[ast.Call]] = defaultdict(list)
        for module in project.modules:
            for name, call in project.calls(module, module.tree):
                self.call_sites[name].append(call)
        for name, (module, node) in project.definitions.items():
            if isinstance(node, ast.ClassDef) and is_module(project, name) and not self._only_trains(name):
                self._use(module, node, except_for=name)

    def complete(self) -> Iterator[Candidate]:
        for module in self.project.modules:
            targets = (node.targets for node in module.tree.body if isinstance(node, ast.Assign))
            assigned = {
                target.id for several in targets for target in several if isinstance(target, ast.Name)
            }
            if {"ModelUnderTest", "ModelInputs"} <= assigned:
                self._use(module, module.tree)
                yield Candidate(module.path.stem, "file", str(module.path))
        for name, (module, node) in self.project.definitions.items():
            if isinstance(node, ast.ClassDef) and is_eager_model(self.project, name):
                self._use(module, node)
                yield self._class(name)
            elif (
                isinstance(node, ast.FunctionDef)
                and _is_entry_point(node)
                and self._returns_case(module, node)
            ):
                self._use(module, node)
                yield _candidate(module, node.name, "factory")
        yield from (Candidate(path.stem, "file", str(path)) for path in self.project.programs)

    def builders(self) -> Iterator[Candidate]:
        for name, (module, node) in self.project.definitions.items():
            if not isinstance(node, ast.FunctionDef) or name in self.used or not _is_entry_point(node):
                continue
            for returned in _returned(node):
                if built := self._model_in(module, node, returned):
                    self._use(module, node)
                    inputs = guess_inputs(self.project, built[0], self._literals(*built) or {})
                    yield _candidate(module, node.name, "class")._replace(
                        inputs=inputs, wraps_library_model=is_library_model(built[0])
                    )
                    break

    def classes(self) -> Iterator[Candidate]:
        for name, (module, node) in self.project.definitions.items():
            if name in self.used or node.name.startswith("_") or self._only_trains(name):
                continue
            bases = ancestry(self.project, name)
            inherits_forward = any(is_library_model(base) or base.endswith(".Sequential") for base in bases)
            if is_module(self.project, name) and (inherits_forward or method(self.project, name, "forward")):
                candidate = self._class(name)
                yield candidate._replace(
                    inputs=guess_inputs(self.project, name, candidate.kwargs or {}),
                    wraps_library_model=any(
                        is_library_model(one) for one, _ in self.project.calls(module, node)
                    ),
                )

    def _class(self, name: str) -> Candidate:
        """With the arguments of a call in the project, where the class needs some."""
        module, node = self.project.definitions[name]
        candidate = _candidate(module, node.name, "class")
        constructor = method(self.project, name, "__init__")
        needed = required(constructor[1]) if constructor else []
        if not needed:
            return candidate
        for call in self.call_sites[name]:
            if (arguments := self._literals(name, call)) and set(needed) <= set(arguments):
                return candidate._replace(kwargs=arguments)
        return candidate._replace(missing=tuple(needed))

    def _literals(self, name: str, call: ast.Call) -> dict[str, Any] | None:
        constructor = method(self.project, name, "__init__")
        return constant_arguments(call, list(parameters(constructor[1]))) if constructor else None

    def _only_trains(self, name: str) -> bool:
        """A loss, or a wrapper for training that has no `forward` of its own."""
        if any(base.endswith(("Loss", "Criterion")) for base in ancestry(self.project, name)):
            return True
        return bool(method(self.project, name, "training_step")) and not method(self.project, name, "forward")

    def _use(self, module: Module, tree: ast.AST, except_for: str = "") -> None:
        """Mark all that a piece of code names, and what the project's functions among that name in turn."""
        pending = [(module, tree)]
        for owner, code in pending:
            mentions = (node for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute))
            for name in {self.project.full_name(owner, node) for node in mentions} - self.used - {except_for}:
                if definition := self.project.definitions.get(name):
                    self.used.add(name)
                    if isinstance(definition[1], ast.FunctionDef):
                        pending.append(definition)

    def _returns_case(self, module: Module, function: ast.FunctionDef, through_helper: bool = True) -> bool:
        """Whether it returns a model with its inputs, itself or from a helper."""
        for returned in _returned(function):
            match _origin(function, returned):
                case ast.Tuple(elts=[model, args]) if self._is_case(module, function, model, args):
                    return True
                case ast.Dict(keys=keys) if {"model", "args"} <= {getattr(key, "value", 0) for key in keys}:
                    return True
                case ast.Call(func=called):
                    name = self.project.full_name(module, called)
                    owner, helper = self.project.definitions.get(name, (module, None))
                    if name in _EXPORTS or (
                        through_helper
                        and isinstance(helper, ast.FunctionDef)
                        and self._returns_case(owner, helper, through_helper=False)
                    ):
                        return True
        return False

    def _is_case(self, module: Module, function: ast.FunctionDef, model: ast.expr, args: ast.expr) -> bool:
        made, example = _origin(function, model), _origin(function, args)
        if not (isinstance(made, ast.Call) and isinstance(example, ast.Tuple)):
            return False
        if self._model_in(module, function, made):
            return True
        is_tensor = self.project.full_name(module, made.func).startswith("torch.")
        return not is_tensor and any(
            name.startswith("torch.") for name, _ in self.project.calls(module, example)
        )

    def _model_in(
        self, module: Module, function: ast.FunctionDef, value: ast.expr
    ) -> tuple[str, ast.Call] | None:
        """The class or library function that made a value, if that is a model."""
        call = _origin(function, value)
        if isinstance(call, ast.Call) and is_module(
            self.project, name := self.project.full_name(module, call.func)
        ):
            return None if self._only_trains(name) else (name, call)
        return None


def _candidate(module: Module, name: str, key: Literal["factory", "class"]) -> Candidate:
    if module.package and all(part.isidentifier() for part in module.name.split(".")):
        return Candidate(name, key, f"{module.name}:{name}", module.import_root)
    return Candidate(name, key, f"{module.path}:{name}")


def _is_entry_point(function: ast.FunctionDef) -> bool:
    """Public, callable as it is, and not a script's body, which might train for hours."""
    is_script = function.name == "main" or function.name.startswith(("_", "train", "fit"))
    return not is_script and not required(function, is_method=False)


def _returned(function: ast.FunctionDef) -> list[ast.expr]:
    return [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]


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
            case _:
                return value
