"""Finding a project's likely models.

- Export scripts come first, then what brings its own inputs: factories, EagerModelBase classes and files.
- Then module classes that no other model contains, each built as the project builds it.
- Losses are left out, and so are building blocks, even those that nothing uses.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lowercheck.adopt.classes import ancestry, is_eager_model, is_library_model, is_module, mentions, method
from lowercheck.adopt.inputs import Guess, guess_inputs
from lowercheck.adopt.project import Module, Project, Site
from lowercheck.adopt.scripts import export_scripts, harm_of_importing
from lowercheck.adopt.signatures import required
from lowercheck.adopt.source import Build, spelled
from lowercheck.adopt.values import Code, Values

_CHAINED = ("eval", "to", "cpu", "cuda", "float", "requires_grad_")  # methods that return the module
_EXPORTS = ("torch.export.export", "torch.export.load")
_FOR_TRAINING = re.compile(r"(?i).*(loss|criterion|dataset|ssim)(es|s|_?v?\d+d?|_?fn)?|.*Loss[A-Z_].*")
_TRAINING_FILE = re.compile(
    r"(?i)(.*[/_])?(\w*loss|\w*losses|criterion|metrics?|transforms|augment\w*)(/.*|\.py)"
)
_BLOCK = re.compile(
    r"(?i).*(block|layer|bottleneck|attention|attn|norm|head|conv|embed(ding)?s?|encoding|pool(ing)?|cell|unit"
    r"|module|activation|swish|mish|elu|sigmoid|flatten|identity|dropout|droppath|sample|shift|base)_?(\dd|v?\d)?"
)
_ENTRY_SCRIPT = re.compile(r"train|main|export|demo|predict|infer|run|eval|hubconf")
_MOST_SITES = 6
_MOST_EXAMINED = 40


class Candidate(NamedTuple):
    name: str
    key: Literal["command", "factory", "class", "file"]
    build: Build
    inputs: list[Guess] | None = None
    is_spare: bool = False  # looks like a part, so it serves only where no other model does
    is_prominent: bool = False  # worth registering even if it lacks arguments
    obstacle: str = ""  # why it must not be registered as it is


def discover(project: Project) -> list[Candidate]:
    """The likeliest first."""
    finder = _Finder(project)
    return [*commands(project), *finder.complete(), *finder.models()]


def commands(project: Project) -> Iterator[Candidate]:
    for module, command, obstacle in export_scripts(project):
        yield Candidate(module.path.stem, "command", Build(command), obstacle=obstacle)


class _Finder:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.values = Values(project)
        self.covered: set[str] = set()  # by an entry that brings its own inputs
        self.parts: dict[str, set[str]] = {}  # of each module class, its bases included
        self.builders: dict[str, list[str]] = defaultdict(list)  # the functions that return each model
        for name, (module, node) in project.definitions.items():
            if isinstance(node, ast.ClassDef):
                if is_module(project, name) and not self._only_trains(name):
                    self.parts[name] = set(mentions(project, module, node)) - {name}
            elif not _is_script(node) and (built := self._built_by(name, [])):
                self.builders[built if built in project.definitions else name].append(name)

    def complete(self) -> Iterator[Candidate]:
        for module in self.project.by_name.values():
            if {"ModelUnderTest", "ModelInputs"} <= set(
                module.assignments[module.tree]
            ) and not module.is_test:
                self.covered.update(mentions(self.project, module, module.tree))
                harm = harm_of_importing(self.project, module)
                yield Candidate(module.path.stem, "file", Build(str(module.path)), obstacle=harm)
        for name, (module, node) in self.project.definitions.items():
            is_factory = (
                isinstance(node, ast.FunctionDef)
                and _is_entry_point(node)
                and self._returns_case(module, node)
            )
            if is_factory or is_eager_model(self.project, name):
                self.covered.update([name, *mentions(self.project, module, node)])
                yield self._candidate("factory" if is_factory else "class", self.values.call(name))
        yield from (Candidate(path.stem, "file", Build(str(path))) for path in self.project.programs)

    def models(self) -> Iterator[Candidate]:
        contained = {
            part for name, parts in self.parts.items() for part in parts - set(ancestry(self.project, name))
        }
        bases = {base for name in self.parts for base in ancestry(self.project, name)[1:]}
        for name, builders in self.builders.items():  # as in `ResNet(BasicBlock, ...)`
            for module, node in (self.project.definitions[builder] for builder in builders):
                for called, call in self.project.calls(module, node):
                    if called == name or called in builders or called.startswith("torch.nn."):
                        contained |= set(mentions(self.project, module, call)) - {name, *builders}
        ranked = []
        for name in dict.fromkeys([*self.parts, *self.builders]):
            module, node = self.project.definitions[name]
            callees = [name, *self.builders.get(name, [])]
            if self.covered.intersection(callees) or not self._can_be_called(name):
                continue
            uses = [site for callee in dict.fromkeys(callees) for site in self._uses(callee)]
            is_used = any(site[0] is not module and not site[0].is_test for site in uses)
            is_part = name in contained or (name in bases and not uses and len(callees) == 1)
            if is_part and not is_used:
                continue
            is_block = not is_used and (node.name.startswith("_") or bool(_BLOCK.fullmatch(node.name)))
            rank = (
                is_part or is_block or "discriminator" in name.rpartition(".")[2].lower(),
                not any(_ENTRY_SCRIPT.search(site[0].path.stem) and not site[0].is_test for site in uses),
                not is_used,
                not uses and len(callees) == 1,
                node.name.lower() not in re.sub(r"[\W_]", "", self.project.root.name.lower()),
                len(module.path.parts),
                -len(uses),
                -len(self.parts.get(name, ())),
            )
            ranked.append((rank, name))
        for place, (rank, name) in enumerate(sorted(ranked, key=lambda one: one[0])):
            if place < _MOST_EXAMINED:
                calls = self.project.calls(*self.project.definitions[name])
                is_prominent = not place or any(is_library_model(called) for called, _ in calls)
                yield self._model(name)._replace(is_spare=rank[0], is_prominent=is_prominent)
            else:
                yield self._candidate("class", Code(name))._replace(is_spare=True)

    def _model(self, name: str) -> Candidate:
        """Built as a script builds it, or else by a function that needs no arguments, or else in any way."""
        builders = [one for one in self.builders.get(name, []) if not one.rpartition(".")[2].startswith("_")]
        home = self.project.definitions[name][0]
        uses = [(callee, site) for callee in dict.fromkeys([name, *builders]) for site in self._uses(callee)]
        uses.sort(key=lambda use: _likelihood(use[1][0], home))
        ready = [(one, None) for one in builders if _is_entry_point(self.project.definitions[one][1])]
        inner = [(name, site) for site in self.project.call_sites.get(name, [])[:_MOST_SITES]]
        ways = [
            (self.values.call(*way), way[1]) for way in [*uses[:_MOST_SITES], *ready, *inner, (name, None)]
        ]
        code, site = min(ways, key=lambda way: (bool(way[0].missing), bool(way[0].guessed)))
        sites = [*filter(None, [site]), *(site for _, site in uses[:_MOST_SITES])]
        return self._candidate("class", code)._replace(
            inputs=guess_inputs(self.values, self._made(code), sites)
        )

    def _candidate(self, key: Literal["factory", "class"], code: Code) -> Candidate:
        build = spelled(self.project, code)
        harms = (harm_of_importing(self.project, module) for module in build.modules)
        return Candidate(code.name.rpartition(".")[2], key, build, obstacle=next(filter(None, harms), ""))

    def _made(self, code: Code) -> Code:
        """The constructor's call that a function's call comes to."""
        for _ in range(4):
            module, node = self.project.definitions.get(code.name, (None, None))
            if module and isinstance(node, ast.FunctionDef):
                for call in (_origin(node, one) for one in _returned(node)):
                    if isinstance(call, ast.Call) and self._built_by(
                        name := self.project.full_name(module, call.func), []
                    ):
                        code = self.values.call(name, (module, call), code.kwargs)
                        break
        return code

    def _uses(self, name: str) -> list[Site]:
        """The calls that are in no model, and in no function that only builds the same model."""
        family = next((one for one in self.builders.values() if name in one), self.builders.get(name, []))
        found = []
        for module, call in self.project.call_sites.get(name, []):
            owners = {f"{module.name}.{getattr(scope, 'name', '')}" for scope in module.scopes(call)}
            is_beside = module is self.project.definitions[name][0]
            if not any(owner in self.parts or (is_beside and owner in family) for owner in owners):
                found.append((module, call))
        return found

    def _can_be_called(self, name: str) -> bool:
        if name not in self.parts:
            return name in self.builders[name] and _is_entry_point(self.project.definitions[name][1])
        bases = ancestry(self.project, name)
        inherits = any(is_library_model(base) or base.endswith(".Sequential") for base in bases)
        return inherits or bool(method(self.project, name, "forward"))

    def _only_trains(self, name: str) -> bool:
        """A loss or the like, or a wrapper for training that has no `forward` of its own."""
        if any(_FOR_TRAINING.fullmatch(base.rpartition(".")[2]) for base in ancestry(self.project, name)):
            return True
        if name in self.project.definitions and _TRAINING_FILE.fullmatch(
            str(self.project.definitions[name][0].path)
        ):
            return True
        return bool(method(self.project, name, "training_step")) and not method(self.project, name, "forward")

    def _built_by(self, name: str, callers: list[str]) -> str | None:
        """The class or library function that makes what a call of `name` gives, if that is a model."""
        module, node = self.project.definitions.get(name, (None, None))
        if not (module and isinstance(node, ast.FunctionDef)):
            return name if is_module(self.project, name) and not self._only_trains(name) else None
        for returned in _returned(node) if name not in callers and len(callers) < 4 else ():
            if isinstance(call := _origin(node, returned), ast.Call) and (
                built := self._built_by(self.project.full_name(module, call.func), [*callers, name])
            ):
                return built
        return None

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
        if self._built_by(self.project.full_name(module, made.func), []):
            return True
        is_tensor = self.project.full_name(module, made.func).startswith("torch.")
        return not is_tensor and any(
            name.startswith("torch.") for name, _ in self.project.calls(module, example)
        )


def _likelihood(caller: Module, home: Module) -> tuple[bool, ...]:
    """Lowest for the call that is most like the model that ships."""
    return caller.is_test, caller is home, caller.is_example, not _ENTRY_SCRIPT.search(caller.path.stem)


def _is_script(function: ast.FunctionDef) -> bool:
    """A script's body, which might train for hours."""
    return function.name == "main" or function.name.lstrip("_").startswith(("train", "fit", "test"))


def _is_entry_point(function: ast.AST) -> bool:
    """A public function that can be called as it is."""
    if not isinstance(function, ast.FunctionDef) or function.name.startswith("_"):
        return False
    return not _is_script(function) and not required(function, is_method=False)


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
            case ast.Call(func=ast.Attribute(attr="DataParallel" | "compile"), args=[inner, *_]):
                value = inner
            case _:
                return value
