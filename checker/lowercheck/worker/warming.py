"""Work done once, in the root worker, that every fork would otherwise repeat."""

import ast
import contextlib
import importlib
import logging
import os
import sys
from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower

from lowercheck.cache.native_reads import track_native_reads
from lowercheck.config.plan import Source
from lowercheck.jobs import Warm
from lowercheck.ownership import is_installed
from lowercheck.worker.compat import shortcuts
from lowercheck.worker.compat.stacks import keep_user_frames
from lowercheck.worker.context import Context
from lowercheck.worker.load.backend_code import lowering_module

# Slow to import, and known to change nothing in how another model lowers.
_SHARED = {
    "torchvision": ["torchvision"],
    "timm": ["timm"],
    "torchaudio": ["torchaudio"],
    "transformers": ["transformers", "transformers.modeling_utils"],
}
_set_num_threads = torch.set_num_threads
_done: set[str] = set()
_read_by_preloads: set[str] = set()  # variables


def prepare(context: Context) -> None:
    keep_to_one_thread()
    logging.basicConfig(level=logging.WARNING)  # before Vulkan's import turns on its chatter
    track_native_reads(context.tracker, context.imports.patch)
    keep_user_frames(context.ownership)
    shortcuts.install()


def keep_to_one_thread() -> None:
    _set_num_threads(1)
    torch.set_num_threads = lambda count: None  # a thread pool would hang the forks


def allow_threads(count: int) -> None:
    """A fork of this process must then `keep_to_one_thread`."""
    torch.set_num_threads = _set_num_threads
    _set_num_threads(count)


def warm(context: Context, job: Warm) -> None:
    with torch.no_grad():
        for backend in job.backends:
            if _first(backend) and hasattr(module := lowering_module(backend), "warm"):
                module.warm()
        for where in dict.fromkeys(map(_module_of, job.sources)):
            for library in filter(_first, _libraries(context, where)):
                _preload(context, library)
        if _first("rehearsal"):
            _rehearse()


def _preload(context: Context, library: str) -> None:
    context.tracker.variables_read.clear()
    with contextlib.suppress(Exception):  # the model's own import will say what is wrong
        for module in _SHARED[library]:
            importlib.import_module(module)
    _read_by_preloads.update(context.tracker.variables_read)


def has_preloaded() -> bool:
    """A backend counts: XNNPACK's first lowering draws random numbers, which moves a script's later ones."""
    return bool(_done - {"rehearsal"})


def needs_new_interpreter(context: Context) -> bool:
    """After a build: whether the model set things up for a library that had been imported already."""
    folders = [
        folder for folder in {*sys.path, *sys.path_importer_cache} if not is_installed(f"{folder}{os.sep}")
    ]
    paths = [Path(folder, library) for folder in folders for library in _done & _SHARED.keys()]
    for path in paths:
        context.tracker.note("module", path)
    with context.tracker.unobserved():
        shadowed = any(path.is_dir() or path.with_suffix(".py").is_file() for path in paths)
    return shadowed or not _read_by_preloads.isdisjoint(context.tracker.assigned)


def _first(name: str) -> bool:
    first = name not in _done
    _done.add(name)
    return first


def _rehearse() -> None:
    """Exporting and emitting import much, and fill tables, on first use."""
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU()).eval()
    to_edge_transform_and_lower(torch.export.export(model, (torch.ones(1, 2),))).to_executorch()


def _module_of(source: Source) -> str:
    return (source.factory or source.class_ or "").rpartition(":")[0] or source.file or ""


def _libraries(context: Context, where: str) -> list[str]:
    """The shared libraries that a model's file imports, unless it looks as if that would mislead it."""
    project = context.ownership.project
    folders = [Path(project.folder, entry) for entry in project.python_path]
    files = [Path(project.folder, where)] if where.endswith(".py") else []
    files += [
        folder.joinpath(*where.split(".")).with_suffix(".py") for folder in folders if not files and where
    ]
    names = {where.partition(".")[0]}
    for file in files:
        with contextlib.suppress(OSError, SyntaxError, ValueError), context.tracker.unobserved():
            text = file.read_bytes()
            if b"environ" in text or b"sys.path" in text:  # it may set things up before its imports
                return []
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Import):
                    names.update(alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    names.add((node.module or "").partition(".")[0])
    return sorted(names & _SHARED.keys())
