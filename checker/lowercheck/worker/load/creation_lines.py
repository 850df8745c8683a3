"""Giving a line to the operators of a model that the user assembled but wrote no `forward` for."""

import sys
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any
from unittest import mock

import torch
from torch.export import ExportedProgram
from torch.utils.weak import WeakIdKeyDictionary

from lowercheck.ownership import Ownership
from lowercheck.worker import graphs, locations


class CreationLines:
    """The user's line at which each module was made."""

    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._lines = WeakIdKeyDictionary()

    def recording(self) -> AbstractContextManager[object]:
        stock = torch.nn.Module.__init__

        def noting(module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
            stock(module, *args, **kwargs)
            frame: FrameType | None = sys._getframe(1)
            while frame and not self._ownership.user_file(frame.f_code.co_filename):
                frame = frame.f_back
            if frame:
                self._lines[module] = (frame.f_code.co_filename, frame.f_lineno)

        return mock.patch.object(torch.nn.Module, "__init__", noting)

    def mark(self, model: torch.nn.Module, program: ExportedProgram) -> None:
        """A stack trace is what every later pass keeps, so the line goes there."""
        modules = dict(model.named_modules(remove_duplicate=False))
        for node in graphs.all_nodes(program.graph_module):
            if node.op == "call_function" and locations.of_node(self._ownership, node).file is None:
                module = modules.get(locations.module_path(node), model)
                if made := self._lines.get(module) or self._lines.get(model):
                    frame = f'File "{made[0]}", line {made[1]}, in __init__'
                    node.meta["stack_trace"] = f"{frame}\n  {node.meta.get('stack_trace') or ''}"
