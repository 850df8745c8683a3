"""All that a model can remember from one call to the next, saved so that it can be put back."""

import contextlib
import inspect
import traceback
import types
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple
from unittest import mock

from torch import Tensor, nn

from lowercheck.worker.compat.names import writes_to
from lowercheck.worker.verify.outputs import same

_MODULE_MACHINERY = set(vars(nn.Module())) - {"_buffers", "_modules"}
_NOT_THE_MODELS = (
    "logging",
    "threading",
    "torch._",
    "torch.export.",
    "torch.fx.experimental",
    "torch.fx.node",
)
_SHARED_BY_ALL = (type, types.ModuleType, types.FunctionType, types.MethodType)
_ABSENT = object()
_MAX_DEPTH = 4  # below a module


class _Holder(NamedTuple):
    """A module's attributes or buffers, or a plain container, with what it held."""

    path: str
    now: dict[Any, Any] | list[Any] | deque[Any]
    before: dict[Any, Any]
    is_buffers: bool

    def changed(self) -> list[Any]:
        now = self.now if isinstance(self.now, dict) else dict(enumerate(self.now))
        keys = self.before | now
        return [key for key in keys if now.get(key, _ABSENT) is not self.before.get(key, _ABSENT)]

    def is_exported(self, key: Any) -> bool:
        return self.is_buffers and self.before.get(key) is not None


class ModelState:
    def __init__(self, models: Iterable[nn.Module]) -> None:
        self._holders: list[_Holder] = []
        self._values: dict[Tensor, Tensor] = {}
        self._writes: dict[Tensor, int] = {}
        self._seen: set[int] = set()
        self._assigned: dict[tuple[int, str], list[tuple[str, int]]] = {}
        for model in models:
            self.include(model)

    def include(self, model: nn.Module) -> None:
        self._visit(model, "self", 0)

    def watch(self, tensor: Tensor) -> None:
        if tensor not in self._values and not tensor.is_meta:
            self._values[tensor], self._writes[tensor] = tensor.detach().clone(), writes_to(tensor)

    def changed_tensors(self) -> dict[Tensor, Tensor]:
        """The tensors that were written to and the buffers that were replaced, with their start values."""
        replaced = {
            holder.before[key]
            for holder in self._holders
            for key in holder.changed()
            if holder.is_exported(key)
        }
        return {
            tensor: value
            for tensor, value in self._values.items()
            # A write may leave the old value, and a custom operator's is not counted.
            if tensor in replaced or writes_to(tensor) != self._writes[tensor] or not same(tensor, value)
        }

    def changed_attributes(self) -> dict[str, list[tuple[str, int]]]:
        """What has changed that no exported program holds, each with the stack that last assigned it."""
        return {
            f"{holder.path}.{key}" if isinstance(key, str) else holder.path: self._assigned.get(
                (id(holder.now), key), []
            )
            for holder in self._holders
            for key in holder.changed()
            if not holder.is_exported(key)
        }

    def restore(self, *, buffers: bool = True) -> None:
        for holder in self._holders:
            for key in holder.changed():
                if not isinstance(holder.now, dict):
                    holder.now.clear()
                    holder.now.extend(holder.before.values())
                elif key not in holder.before:
                    del holder.now[key]
                elif buffers or not holder.is_exported(key):
                    holder.now[key] = holder.before[key]
        for tensor, value in self._values.items() if buffers else ():
            if tensor.shape != value.shape:
                tensor.data = value.clone()
            elif not same(tensor, value):
                tensor.detach().copy_(value)

    def noting_assignments(self) -> contextlib.AbstractContextManager[object]:
        assign = nn.Module.__setattr__

        def noted(module: nn.Module, name: str, value: Any) -> None:
            stack = traceback.walk_stack(inspect.currentframe())
            frames = [(frame.f_code.co_filename, line) for frame, line in stack]
            self._assigned[id(vars(module)), name] = frames[:0:-1]
            assign(module, name, value)

        return mock.patch.object(nn.Module, "__setattr__", noted)

    def _visit(self, value: Any, path: str, depth: int, *, is_buffers: bool = False) -> None:
        if isinstance(value, Tensor):
            if not isinstance(value, nn.Parameter):
                self.watch(value)
            return
        depth = 0 if isinstance(value, nn.Module) else depth
        if id(value) in self._seen or depth > _MAX_DEPTH or isinstance(value, _SHARED_BY_ALL):
            return
        self._seen.add(id(value))
        is_container = isinstance(value, dict | list | deque | tuple)
        held = value if is_container else getattr(value, "__dict__", None)
        if held is None or type(value).__module__.startswith(_NOT_THE_MODELS):
            return
        before = dict(held if isinstance(held, dict) else enumerate(held))
        if not isinstance(held, tuple):
            self._holders.append(_Holder(path, held, before, is_buffers))
        for key, item in before.items():
            if not isinstance(value, nn.Module) or key not in _MODULE_MACHINERY:
                inner = (
                    path if key in ("_buffers", "_modules") or not isinstance(key, str) else f"{path}.{key}"
                )
                self._visit(item, inner, depth + 1, is_buffers=key == "_buffers")
