"""Copies of lowercheck's own functions, with all that they use, for a script that runs without it."""

import ast
import importlib
import inspect
from collections.abc import Callable
from typing import Any


class Excerpts:
    """For one script. Backends use the same names, so it must use one's function before the next comes."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self._taken: set[tuple[str, str]] = set()

    def of(self, function: Callable[..., Any]) -> str:
        """The definitions that the script does not have yet."""
        return "\n\n\n".join(self._definitions(function.__module__, function.__name__))

    def _definitions(self, module: str, name: str) -> list[str]:
        if (module, name) in self._taken:
            return []
        self._taken.add((module, name))
        tree = _WithoutAnnotations().visit(ast.parse(inspect.getsource(importlib.import_module(module))))
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                statement.names = [alias for alias in statement.names if (alias.asname or alias.name) == name]
                if not statement.names:
                    continue
                if (origin := getattr(statement, "module", "")).startswith("lowercheck"):
                    return self._definitions(origin, name)
                self.imports.add(ast.unparse(statement))
            elif name in map(_name, getattr(statement, "targets", [statement])):
                used = [node.id for node in ast.walk(statement) if isinstance(node, ast.Name)]
                return [
                    *(text for other in used for text in self._definitions(module, other)),
                    ast.unparse(statement),
                ]
        return []


def _name(node: ast.AST) -> str | None:
    return getattr(node, "name", None) or getattr(node, "id", None)


class _WithoutAnnotations(ast.NodeTransformer):
    """They name lowercheck's own types."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.copy_location(ast.Assign([node.target], node.value), node) if node.value else node
