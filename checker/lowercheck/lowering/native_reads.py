"""Noting the files that native code opens, which no Python function sees."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.lowering.tracking import Tracker


def track_native_reads(tracker: Tracker) -> None:
    def wrap(owner: Any, name: str) -> None:
        function: Callable[..., Any] = getattr(owner, name)

        @functools.wraps(function, updated=())
        def noting(*args: Any, **kwargs: Any) -> Any:
            for path in (*args[:2], kwargs.get("filename"), kwargs.get("f"), kwargs.get("path")):
                if path != "pt":  # safetensors' framework
                    tracker.note("file", path)
            return function(*args, **kwargs)

        setattr(owner, name, noting)

    wrap(torch, "from_file")
    if hasattr(torch.jit, "load"):  # gone in torch 2.16
        wrap(torch.jit, "load")
    wrap(torch.export, "load")
    wrap(type(torch.ops), "load_library")
    if importlib.util.find_spec("safetensors"):
        import safetensors

        stock = safetensors.safe_open

        class Opener(type):
            """Stands in for a class that cannot be subclassed, and that annotations use as a type."""

            def __call__(cls, filename: Any, *args: Any, **kwargs: Any) -> Any:
                tracker.note("file", filename)
                return stock(filename, *args, **kwargs)

            def __instancecheck__(cls, instance: object) -> bool:
                return isinstance(instance, stock)

        safetensors.safe_open = Opener("safe_open", (), {})
