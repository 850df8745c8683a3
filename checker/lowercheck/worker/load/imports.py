"""Importing the user's code: always from today's source, in the right checkout, and with a record."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from lowercheck.cache.tracking import Tracker
from lowercheck.ownership import Ownership, is_installed


class Imports:
    def __init__(self, ownership: Ownership, tracker: Tracker) -> None:
        self._ownership, self._tracker, self._project = ownership, tracker, ownership.project
        self._patches: dict[str, Callable[[ModuleType], None]] = {}

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        loader = importlib.machinery.SourceFileLoader
        stock = loader.get_code

        def get_code(loader: Any, name: str) -> CodeType | None:
            return stock(loader, name) if is_installed(loader.path) else self._code(loader, name, stock)

        loader.get_code = get_code  # type: ignore[method-assign, assignment]

    def patch(self, name: str, change: Callable[[ModuleType], None]) -> None:
        """Change a module as soon as it is imported, before anyone has taken names from it."""
        if module := sys.modules.get(name):
            change(module)
        else:
            self._patches[name] = change

    def enter_project(self) -> None:
        self._tracker.libraries_only = False
        folders = [
            os.path.normpath(os.path.join(self._project.folder, entry)) for entry in self._project.python_path
        ]
        sys.path[:] = [*folders, *map(self._redirected, sys.path)]
        importlib.invalidate_caches()
        sys.path_importer_cache.clear()

    def resolve(self, reference: str) -> Any:
        """The object of `FILE.py:NAME` or `package.module:NAME`, or the module where there is no name."""
        where, colon, name = reference.rpartition(":")
        where, name = (where, name) if colon else (name, "")
        module = self._file(where) if where.endswith(".py") else importlib.import_module(where)
        return functools.reduce(getattr, filter(None, name.split(".")), module)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        for folder in sys.path if path is None else path:
            if isinstance(folder, str) and not is_installed(os.path.join(folder, "")):
                self._tracker.note("module", os.path.join(folder, name.rpartition(".")[2]))
        if not self._project.work_tree and name not in self._patches:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and name in self._patches and spec.origin and not self._ownership.user_file(spec.origin):
            _after_running(spec.loader, self._patches[name])
        return spec and self._in_base(spec)

    def _in_base(self, spec: Any) -> Any:
        """An editable install's finder leads to the work tree. Take the base's file instead."""
        folders = [self._redirected(folder) for folder in spec.submodule_search_locations or ()]
        if spec.origin and (origin := self._redirected(spec.origin)) != spec.origin:
            if not os.path.exists(origin):
                raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
            return importlib.util.spec_from_file_location(
                spec.name, origin, submodule_search_locations=folders or None
            )
        if folders and folders != list(spec.submodule_search_locations or ()):
            spec.submodule_search_locations = folders
        return spec

    def _redirected(self, path: str) -> str:
        tree, inside = self._project.work_tree, os.path.join(path, "")
        if not tree or is_installed(inside) or inside.startswith(os.path.join(self._project.root, "")):
            return path
        return self._project.root + path[len(tree) :] if inside.startswith(os.path.join(tree, "")) else path

    def _file(self, relative: str) -> ModuleType:
        """Import a file under the name that its package gives it, so that relative imports work."""
        path = Path(os.path.normpath(os.path.join(self._project.folder, relative)))
        self._tracker.note("source", path)
        if not path.is_file():
            raise FileNotFoundError(f"{relative} does not exist")
        top = path.parent
        while (top / "__init__.py").is_file() and top != top.parent:
            top = top.parent
        bases = [
            Path(entry) for entry in sys.path[: len(self._project.python_path)] if top.is_relative_to(entry)
        ]
        if str(top) not in sys.path:
            # As for a script, the file's neighbours can be imported. They shadow nothing.
            sys.path.append(str(top))
        for base in [*sorted(bases, reverse=True), top, path.parent]:
            parts = path.relative_to(base).with_suffix("").parts
            name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
            if all(map(str.isidentifier, parts)) and _leads_to(name, base, path):
                return importlib.import_module(name)
        name = "lowercheck_user_" + re.sub(r"\W", "_", relative)  # its own name is taken or not a name
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]

    def _code(self, loader: Any, name: str, stock: Any) -> CodeType:
        is_library = not self._ownership.user_file(loader.path)
        self._tracker.note("file" if is_library else "source", loader.path, library=is_library)
        with self._tracker.unobserved():
            if is_library and _has_newer_bytecode(loader.path):
                return stock(loader, name)
            # Python trusts a .pyc whose source has the same size and second, and one may be committed.
            source = loader.get_data(loader.path)
            code = loader.source_to_code(source, loader.path)
        if not is_library:
            self._tracker.note_source(loader.path, source, code)
            for text in _strings(code.co_consts):  # a file that it names may be opened by native code
                for folder in (self._project.folder, os.path.dirname(loader.path)):
                    self._tracker.suspect(os.path.join(folder, text))
        return code


def _after_running(loader: Any, change: Callable[[ModuleType], None]) -> None:
    stock = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        stock(module)
        change(module)

    loader.exec_module = exec_module


def _leads_to(name: str, base: Path, path: Path) -> bool:
    """Whether importing `name` would load `path`, judged by its first part, which runs no code."""
    first = name.partition(".")[0]
    try:
        spec = importlib.util.find_spec(first)
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return str(path if name == first else base / first) in places


def _has_newer_bytecode(path: str) -> bool:
    try:
        return os.stat(importlib.util.cache_from_source(path)).st_mtime_ns > os.stat(path).st_ctime_ns
    except OSError:
        return False


def _strings(constants: tuple[Any, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, CodeType | tuple):
            yield from _strings(constant.co_consts if isinstance(constant, CodeType) else constant)
        elif isinstance(constant, str) and len(constant) < 200 and not re.search(r"[\n\0]", constant):
            yield constant
