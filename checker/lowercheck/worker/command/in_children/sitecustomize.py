"""Python runs this in each process that a command starts. It leaves a mark if that process emits a program.

It needs only the standard library, since the process may belong to another environment.
"""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "executorch.exir.emit" or not (
            spec := importlib.machinery.PathFinder.find_spec(name, path)
        ):
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            emit = module.emit_program

            def emit_program(*args: Any, **kwargs: Any) -> Any:
                if mark := os.environ.get("LOWERCHECK_UNSEEN"):
                    Path(mark).touch()
                return emit(*args, **kwargs)

            module.emit_program = emit_program

        loader.exec_module = exec_module
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    hidden: Any = importlib.machinery.PathFinder.find_spec(__name__)
    if hidden:  # the environment's own
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
