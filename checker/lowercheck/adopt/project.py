"""A project's Python files, parsed and never run, and what the names in them refer to."""

import ast
import os
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MAX_FILES = 5_000
MAX_FILE_BYTES = 1_000_000
_SKIPPED_FOLDERS = {
    "__pycache__",
    "build",
    "dist",
    "docs",
    "node_modules",
    "site-packages",
    "test",
    "tests",
    "third-party",
    "third_party",
    "vendor",
}
_ANOTHER_PROJECT = (".git", "pyvenv.cfg", "conda-meta")
_MOST_REEXPORTS = 8

Definition = ast.ClassDef | ast.FunctionDef


class Module:
    """One file. A full name is a module's `name`, a dot, and a name in it."""

    def __init__(self, root: Path, path: PurePosixPath, tree: ast.Module) -> None:
        self.path = path
        self.tree = tree
        self.import_root = _import_root(root, path)
        parts = path.relative_to(self.import_root).with_suffix("").parts
        self.package = parts[:-1]
        self.name = ".".join(self.package if path.stem == "__init__" else parts)
        if not self.package:  # scripts in different folders may share a name
            self.name = ".".join(path.with_suffix("").parts).removeprefix("src.")
        self.definitions = {node.name: node for node in tree.body if isinstance(node, Definition)}
        self.imports = dict(self._imports())

    def _imports(self) -> Iterator[tuple[str, str]]:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from ((alias.asname, alias.name) for alias in node.names if alias.asname)
            elif isinstance(node, ast.ImportFrom):
                here = self.package or self.path.parent.parts
                start = here[: len(here) - node.level + 1] if node.level else ()
                origin = [*start, node.module] if node.module else start
                yield from (
                    (alias.asname or alias.name, ".".join([*origin, alias.name])) for alias in node.names
                )


class Project:
    def __init__(self, root: Path) -> None:
        self.modules: list[Module] = []
        self.programs: list[PurePosixPath] = []
        self.unread: list[str] = []
        for path in _files(root):
            if path.suffix == ".pt2":
                self.programs.append(path)
            elif len(self.modules) == MAX_FILES:
                self.unread.append(f"everything after the first {MAX_FILES:,} files")
                break
            elif tree := _parse(root / path):
                self.modules.append(Module(root, path, tree))
            else:
                self.unread.append(str(path))
        self._by_name = {module.name: module for module in self.modules}
        self.definitions = {
            f"{module.name}.{name}": (module, node)
            for module in self.modules
            for name, node in module.definitions.items()
        }

    def full_name(self, module: Module, expression: ast.expr) -> str:
        """What `nn.Conv2d` or `Block` means in a module, through its imports. Empty for other expressions."""
        attributes: list[str] = []
        while isinstance(expression, ast.Attribute):
            attributes.insert(0, expression.attr)
            expression = expression.value
        if not isinstance(expression, ast.Name):
            return ""
        first = expression.id
        start = f"{module.name}.{first}" if first in module.definitions else module.imports.get(first, first)
        name = ".".join([start, *attributes])
        if (sibling := ".".join([*module.path.parent.parts, name])) in self.definitions:
            return sibling  # a script imports from its own folder
        for _ in range(_MOST_REEXPORTS):
            owner, _, last = name.rpartition(".")
            if name in self.definitions or owner not in self._by_name:
                break
            name = self._by_name[owner].imports.get(last, name)
        return name

    def calls(self, module: Module, tree: ast.AST) -> list[tuple[str, ast.Call]]:
        """The calls under a node, in the order of the source, each with the full name of what it calls."""
        found = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        found.sort(key=lambda call: (call.lineno, call.col_offset))
        return [(self.full_name(module, call.func), call) for call in found]


def _files(root: Path) -> Iterator[PurePosixPath]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(child for child in children if _is_own(Path(folder, child)))
        for name in sorted(names):
            is_test = name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"
            path = PurePosixPath(Path(folder, name).relative_to(root).as_posix())
            if name.endswith((".py", ".pt2")) and not is_test and name[0] != "." and str(path).isprintable():
                yield path


def _is_own(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS:
        return False
    return not any(os.path.lexists(folder / marker) for marker in _ANOTHER_PROJECT)


def _parse(file: Path) -> ast.Module | None:
    try:
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            return None
        with warnings.catch_warnings(action="ignore"):  # such as invalid escapes in the user's strings
            return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _import_root(root: Path, path: PurePosixPath) -> PurePosixPath:
    """The folder above the file's outermost package."""
    for folder in reversed(path.parents[:-1]):
        if folder.name != "src" and os.path.lexists(root / folder / "__init__.py"):
            return folder.parent
    return path.parent
