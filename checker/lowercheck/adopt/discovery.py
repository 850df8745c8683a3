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

from lowercheck.adopt.classes import (
    ancestry,
    definitions_used_by,
    is_eager_model,
    is_library_model,
    is_module,
    method,
    only_trains,
)
from lowercheck.adopt.inputs import Guess, guess_inputs
from lowercheck.adopt.project import Module, Project, Site
from lowercheck.adopt.returns import built_by, returned_calls, returns_model_and_inputs
from lowercheck.adopt.scripts import export_scripts, harm_of_importing
from lowercheck.adopt.signatures import required
from lowercheck.adopt.source import Build, build_for
from lowercheck.adopt.values import Code, Values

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
    return [*commands(project), *finder.with_own_inputs(), *finder.needing_inputs()]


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
                if is_module(project, name) and not only_trains(project, name):
                    self.parts[name] = set(definitions_used_by(project, module, node)) - {name}
            elif not _is_script(node) and (built := built_by(project, name)):
                self.builders[built if built in project.definitions else name].append(name)

    def with_own_inputs(self) -> Iterator[Candidate]:
        for module in self.project.by_name.values():
            if {"ModelUnderTest", "ModelInputs"} <= set(
                module.assignments[module.tree]
            ) and not module.is_test:
                self.covered.update(definitions_used_by(self.project, module, module.tree))
                harm = harm_of_importing(self.project, module)
                yield Candidate(module.path.stem, "file", Build(str(module.path)), obstacle=harm)
        for name, (module, node) in self.project.definitions.items():
            is_factory = (
                isinstance(node, ast.FunctionDef)
                and _is_entry_point(node)
                and returns_model_and_inputs(self.project, module, node)
            )
            if is_factory or is_eager_model(self.project, name):
                self.covered.update([name, *definitions_used_by(self.project, module, node)])
                yield self._candidate("factory" if is_factory else "class", self.values.call(name))
        yield from (Candidate(path.stem, "file", Build(str(path))) for path in self.project.programs)

    def needing_inputs(self) -> Iterator[Candidate]:
        contained = {
            part for name, parts in self.parts.items() for part in parts - set(ancestry(self.project, name))
        }
        bases = {base for name in self.parts for base in ancestry(self.project, name)[1:]}
        for name, builders in self.builders.items():  # as in `ResNet(BasicBlock, ...)`
            for module, node in (self.project.definitions[builder] for builder in builders):
                for called, call in self.project.calls(module, node):
                    if called == name or called in builders or called.startswith("torch.nn."):
                        contained |= set(definitions_used_by(self.project, module, call)) - {name, *builders}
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
        uses.sort(key=lambda use: _unlikelihood(use[1][0], home))
        ready = [(one, None) for one in builders if _is_entry_point(self.project.definitions[one][1])]
        inner = [(name, site) for site in self.project.call_sites.get(name, [])[:_MOST_SITES]]
        ways = [
            (self.values.call(*way), way[1]) for way in [*uses[:_MOST_SITES], *ready, *inner, (name, None)]
        ]
        code, site = min(ways, key=lambda way: (bool(way[0].missing), bool(way[0].guessed)))
        sites = [*filter(None, [site]), *(site for _, site in uses[:_MOST_SITES])]
        return self._candidate("class", code)._replace(
            inputs=guess_inputs(self.values, self._constructor_call(code), sites)
        )

    def _candidate(self, key: Literal["factory", "class"], code: Code) -> Candidate:
        build = build_for(self.project, code)
        harms = (harm_of_importing(self.project, module) for module in build.modules)
        return Candidate(code.name.rpartition(".")[2], key, build, obstacle=next(filter(None, harms), ""))

    def _constructor_call(self, code: Code) -> Code:
        """The constructor's call that a function's call comes to."""
        for _ in range(4):
            for name, site in returned_calls(self.project, code.name):
                if built_by(self.project, name):
                    code = self.values.call(name, site, code.kwargs)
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


def _unlikelihood(caller: Module, home: Module) -> tuple[bool, ...]:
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
