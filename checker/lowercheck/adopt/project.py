"""A project's files, parsed and never run, and what the names in them refer to."""

import ast
import os
import re
import sys
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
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
    "third-party",
    "third_party",
    "vendor",
}
_ANOTHER_PROJECT = (".git", "pyvenv.cfg", "conda-meta")
_TEST = re.compile(r"(.*/)?(tests?/.*|test_[^/]*|[^/]*_test\.py|conftest\.py)")
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "timm", "torch", "torchvision", "transformers"}

Definition = ast.ClassDef | ast.FunctionDef


class Module:
    """One Python file, or one example in a README. A full name is its `name`, a dot, and a name in it."""

    def __init__(self, root: Path, path: PurePosixPath, tree: ast.Module) -> None:
        self.path = path
        self.tree = tree
        self.import_root = _import_root(root, path)
        self.in_package = self.import_root != path.parent
        self.name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        self.is_test = bool(_TEST.fullmatch(str(path)))
        self.is_example = path.suffix != ".py"
        self.definitions = {node.name: node for node in tree.body if isinstance(node, Definition)}
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        # By the function or class that they stand in, then by what they assign to.
        self.assignments: dict[ast.AST, dict[str, list[ast.expr]]] = defaultdict(lambda: defaultdict(list))
        self.imports: dict[str, str] = {}  # as written, with the leading dots
        self.stars: list[str] = []
        self.imported: list[str] = []
        for node in self.parents:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._note_assignment(target, node.value)

    def scopes(self, node: ast.AST) -> list[ast.AST]:
        """The functions and classes around a node, from the inside, and then the file."""
        found: list[ast.AST] = []
        while node in self.parents:
            node = self.parents[node]
            if isinstance(node, Definition | ast.Module):
                found.append(node)
        return found

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                first = alias.name.partition(".")[0]
                self.imports[alias.asname or first] = alias.name if alias.asname else first
                self.imported.append(alias.name)
                continue
            origin = "." * node.level + (f"{node.module}." if node.module else "")
            self.imported.append(origin + alias.name)
            if alias.name == "*":
                self.stars.append(origin)
            else:
                self.imports[alias.asname or alias.name] = origin + alias.name

    def _note_assignment(self, target: ast.expr, value: ast.expr) -> None:
        if name := dotted(target):
            self.assignments[self.scopes(target)[0]][name].append(value)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for one, its_value in zip(target.elts, value.elts, strict=False):
                self._note_assignment(one, its_value)


Site = tuple[Module, ast.Call]


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.modules: list[Module] = []
        self.programs: list[PurePosixPath] = []
        self.settings_files: list[PurePosixPath] = []
        self.unread: list[str] = []
        for path in _files(root):
            if path.suffix == ".pt2":
                self.programs += [] if _TEST.fullmatch(str(path)) else [path]
            elif path.suffix in (".json", ".yaml", ".yml"):
                self.settings_files.append(path)
            elif len(self.modules) >= MAX_FILES:
                self.unread.append(f"everything after the first {MAX_FILES:,} files")
                break
            elif path.suffix == ".md":
                self.modules += [Module(root, path, tree) for tree in _examples(read(root / path) or b"")]
            elif tree := _parse(read(root / path)):
                self.modules.append(Module(root, path, tree))
            else:
                self.unread.append(str(path))
        self.by_name = {module.name: module for module in self.modules if not module.is_example}
        self.definitions = {
            f"{module.name}.{name}": (module, node)
            for module in self.by_name.values()
            for name, node in module.definitions.items()
            if not module.is_test
        }
        self._homes: dict[str, set[PurePosixPath]] = defaultdict(set)  # the folders that hold each name
        for module in self.by_name.values():
            for place in (module.path.with_suffix(""), *module.path.parents[:-1]):
                self._homes[place.name].add(place.parent)

    @cached_property
    def call_sites(self) -> dict[str, list[Site]]:
        sites = defaultdict(list)
        for module in self.modules:
            for name, call in self.calls(module, module.tree):
                sites[name].append((module, call))
        return sites

    def function(self, name: str) -> tuple[Module, ast.FunctionDef] | None:
        module, node = self.definitions.get(name, (None, None))
        return (module, node) if module and isinstance(node, ast.FunctionDef) else None

    def full_name(self, module: Module, expression: ast.expr) -> str:
        """What `nn.Conv2d` or `Block` means in a module, through its imports. Empty for other expressions."""
        written = dotted(expression)
        return written and (self._meaning(module, written, set()) or written)

    def calls(self, module: Module, tree: ast.AST) -> list[tuple[str, ast.Call]]:
        """The calls under a node, in the order of the source, each with the full name of what it calls."""
        found = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        found.sort(key=lambda call: (call.lineno, call.col_offset))
        return [(self.called(module, call), call) for call in found]

    def called(self, module: Module, call: ast.Call) -> str:
        """Its full name, or `.method` for a method of what another expression gives."""
        return self.full_name(module, call.func) or f".{getattr(call.func, 'attr', '')}"

    def assigned(self, name: str) -> list[tuple[Module, ast.expr]]:
        """The values that a file's own variable is given."""
        owner, _, last = name.rpartition(".")
        module = self.by_name.get(owner)
        return [(module, value) for value in module.assignments[module.tree].get(last, [])] if module else []

    def is_ambiguous(self, top_level_name: str) -> bool:
        return len(self._homes[top_level_name]) > 1

    def loaded_with(self, module: Module) -> list[Module]:
        """The file, and those of the project that it imports, however indirectly."""
        for current in (reached := [module]):
            for name in (current.name, *(self._absolute(current, one) for one in current.imported)):
                parts = name.split(".")
                owners = (self.by_name.get(".".join(parts[: end + 1])) for end in range(len(parts)))
                reached += [owner for owner in owners if owner and owner not in reached]
        return reached

    def import_roots(self, module: Module) -> set[PurePosixPath]:
        """The folders that must be on `sys.path` for those imports."""
        homes = (self._home(one, written) for one in self.loaded_with(module) for written in one.imported)
        return {home for home in homes if home}

    def _meaning(self, module: Module, written: str, seen: set[tuple[str, str]]) -> str | None:
        first, dot, rest = written.partition(".")
        if (module.name, written) in seen or len(seen) > 200:
            return None
        seen.add((module.name, written))
        if first in module.definitions:
            return f"{module.name}.{written}"
        if first in module.imports:
            return self._follow(self._absolute(module, module.imports[first] + dot + rest), seen)
        if values := module.assignments[module.tree].get(first):
            alias = len(values) == 1 and dotted(values[0])
            meant = alias and self._meaning(module, alias + dot + rest, seen)
            is_code = meant and (meant in self.definitions or meant.startswith("torch."))
            return meant if meant and is_code else f"{module.name}.{written}"
        for star in reversed(module.stars):
            origin = self._absolute(module, star + "*").removesuffix(".*")
            if origin in self.by_name and (found := self._meaning(self.by_name[origin], written, seen)):
                return found
            if f"{origin}.{first}" in self.by_name:
                return self._follow(f"{origin}.{written}", seen)
        is_layer = "torch.nn." in module.stars and re.fullmatch(r"Module|Sequential|Linear|Conv\dd", first)
        return f"torch.nn.{written}" if is_layer else None

    def _follow(self, name: str, seen: set[tuple[str, str]]) -> str:
        """Through the file that the name is taken from, which may have it from elsewhere."""
        parts = name.split(".")
        for end in range(len(parts) - 1, 0, -1):
            owner = self.by_name.get(".".join(parts[:end]))
            if owner and (found := self._meaning(owner, ".".join(parts[end:]), seen)):
                return found
        return name

    def _absolute(self, module: Module, written: str) -> str:
        name = written.lstrip(".")
        if level := len(written) - len(name):
            return ".".join([*module.path.parts[:-level], name])
        home = self._home(module, name)
        return ".".join([*home.parts, name]) if home else name

    def _home(self, module: Module, written: str) -> PurePosixPath | None:
        """The folder that an absolute import comes from: the nearest, as scripts often extend `sys.path`."""
        first = written.partition(".")[0]
        homes = self._homes.get(first)
        if not homes or first in _LIBRARIES:
            return None
        near = (module.import_root, *module.import_root.parents, PurePosixPath("src"), *module.path.parents)
        loose = (home for home in sorted(homes) if ".".join(home.parts) not in self.by_name)
        return next((folder for folder in near if folder in homes), None) or next(loose, None)


def read(file: Path, most_bytes: int = MAX_FILE_BYTES) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size <= most_bytes else None
    except OSError:
        return None


def dotted(expression: ast.expr) -> str:
    if isinstance(expression, ast.Attribute):
        return (start := dotted(expression.value)) and f"{start}.{expression.attr}"
    return expression.id if isinstance(expression, ast.Name) else ""


def _files(root: Path) -> Iterator[PurePosixPath]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(child for child in children if _is_own(Path(folder, child)))
        for name in sorted(names):
            if name.endswith((".py", ".pt2", ".json", ".yaml", ".yml")) or name.lower() == "readme.md":
                path = PurePosixPath(Path(folder, name).relative_to(root).as_posix())
                if name[0] != "." and str(path).isprintable():
                    yield path


def _examples(markdown: bytes) -> Iterator[ast.Module]:
    """Often a library's only calls of its own models."""
    text = "\n".join(markdown.decode(errors="replace").splitlines())
    for block in re.split(r"(?m)^[ \t]*```.*$", text)[1::2]:
        if "import " in block and (tree := _parse(textwrap.dedent(block).encode())):
            yield tree


def _is_own(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS:
        return False
    return not any(os.path.lexists(folder / marker) for marker in _ANOTHER_PROJECT)


def _parse(source: bytes | None) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as invalid escapes in the user's strings
            return None if source is None else ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _import_root(root: Path, path: PurePosixPath) -> PurePosixPath:
    """The folder above the file's outermost package."""
    for folder in reversed(path.parents[:-1]):
        if folder.name != "src" and os.path.lexists(root / folder / "__init__.py"):
            return folder.parent
    return path.parent
