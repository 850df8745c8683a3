"""A project's settings by name: command-line defaults, YAML and JSON files, and constants."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import yaml

from lowercheck.adopt.classes import is_module
from lowercheck.adopt.project import Module, Project, read

_MOST_FILES = 200
_MOST_BYTES = 50_000  # a larger file is data


class Settings:
    def __init__(self, project: Project) -> None:
        self._by_name: dict[str, list[tuple[PurePosixPath, Module | None, Any]]] = defaultdict(list)
        for module in project.by_name.values():
            for name, node in _in_code(project, module):
                self._by_name[name.lower()].append((module.path, module, node))
        for path in project.settings_files[:_MOST_FILES]:
            for name, value in _in_file(read(project.root / path, _MOST_BYTES) or b""):
                self._by_name[name.lower()].append((path, None, value))

    def named(self, name: str, near: Module) -> list[tuple[Module | None, Any]]:
        """The nearest first. With a module, the value is an expression in it."""
        found = sorted(
            self._by_name.get(name.lower(), []),
            key=lambda one: (
                one[0] != near.path,
                bool(one[1] and one[1].is_test),
                -len(set(one[0].parents) & set(near.path.parents)),
            ),
        )
        return [one[1:] for one in found]


def command_line_options(module: Module) -> Iterator[tuple[str, dict[str | None, ast.expr]]]:
    """Each of argparse's or click's, by its longest flag, with its keywords."""
    for node in module.parents:
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument" | "option" | "argument")):
                flags = [str(one.value) for one in node.args if isinstance(one, ast.Constant)]
                if flags:
                    yield max(flags, key=len), {word.arg: word.value for word in node.keywords}


def _in_code(project: Project, module: Module) -> Iterator[tuple[str, ast.expr]]:
    for flag, given in command_line_options(module):
        default = given.get("default")
        if (action := getattr(given.get("action"), "value", "")) in ("store_true", "store_false"):
            default = default or ast.Constant(action == "store_false")
        if re.fullmatch(r"\d+(, ?\d+)+", text := str(getattr(default, "value", ""))):  # the script splits it
            default = ast.List([ast.Constant(int(one)) for one in text.split(",")])
        if default:
            yield getattr(given.get("dest"), "value", flag.lstrip("-").replace("-", "_")), default
    for scope, assigned in list(module.assignments.items()):
        owners = (getattr(one, "name", "") for one in (scope, *module.scopes(scope)))
        if not any(is_module(project, f"{module.name}.{owner}") for owner in owners):
            for name, values in assigned.items():
                is_object = isinstance(values[0], ast.Call) and is_module(
                    project, project.called(module, values[0])
                )
                if not is_object and ("." in name or not isinstance(scope, ast.FunctionDef)):
                    yield name.rpartition(".")[2], values[0]


def _in_file(content: bytes) -> Iterator[tuple[str, object]]:
    with suppress(ValueError, RecursionError, yaml.YAMLError):
        # Aliases can expand without end.
        if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(content)):
            for mapping in (pending := [yaml.safe_load(content)]):
                for name, value in mapping.items() if isinstance(mapping, dict) else ():
                    pending.append(value)
                    yield str(name), value
