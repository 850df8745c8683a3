"""ExecuTorch's runtime on this machine, as the installed package binds it."""

import contextlib
import importlib
import io
import sys
import tempfile
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from lowercheck.worker.compat.emitted import Content
from lowercheck.worker.compat.patching import find

_BINDINGS = "executorch.extension.pybindings.portable_lib"


class Aborted(Exception):
    """The runtime refused to go on. `log` has what it wrote meanwhile."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def operator_names() -> set[str]:
    return set(find(f"{_BINDINGS}:_get_operator_names")())


def add_quantized_kernels() -> None:
    find(f"{_BINDINGS}:")
    importlib.import_module("executorch.kernels.quantized")


def is_registered(backend_id: str) -> bool:
    return backend_id in find(f"{_BINDINGS}:_get_registered_backend_names")()


def is_available(backend_id: str) -> bool:
    """This may start the backend's driver."""
    return is_registered(backend_id) and find(f"{_BINDINGS}:_is_available")(backend_id)


class Loaded:
    """A program at its start. Each method has its own memory, as in an app, unless it is `shared`."""

    def __init__(
        self, content: Content, weights: bytes | None, names: Iterable[str], *, shared: bool
    ) -> None:
        find(f"{_BINDINGS}:_unsafe_reset_threadpool")(1)  # a fork has lost its parent's threads
        self._programs, self._methods = list[Any](), {}
        # From a file, the runtime holds a weight only until its backend has packed it.
        with _listening(), tempfile.NamedTemporaryFile() as pte, tempfile.NamedTemporaryFile() as ptd:
            content.write_to_file(pte)
            ptd.write(weights or b"")
            pte.flush()
            ptd.flush()
            options = {"data_path": ptd.name} if weights else {}
            for name in names:
                if not (shared and self._programs):
                    self._programs.append(_program(pte.name, **options))
                self._methods[name] = self._programs[-1].load_method(name)

    def run(self, name: str, inputs: list[Any] | None) -> list[Any]:
        """Without `inputs`, on those that it has. The tensors that come back lie in the program's memory."""
        method = self._methods[name]
        with _listening():
            if inputs is not None:
                try:
                    method.set_inputs(inputs)
                except RuntimeError:  # some releases' bindings take fewer layouts than their runtime
                    inputs[:] = map(_as_bytes, inputs)
                    method.set_inputs(inputs)
            method.execute()
            return method.get_outputs(False)


def _program(path: str, **options: str) -> Any:
    try:
        return find(f"{_BINDINGS}:_load_program")(path, **options)
    except TypeError:  # in 1.4, only a module takes a .ptd
        module = find(f"{_BINDINGS}:_load_for_executorch")(path, **options)
        return SimpleNamespace(load_method=lambda name: _ModuleMethod(module, name))


class _ModuleMethod:
    def __init__(self, module: Any, name: str) -> None:
        self._module, self._name = module, name
        self._inputs: list[Any] | None = None

    def set_inputs(self, inputs: list[Any]) -> None:
        self._inputs = inputs

    def execute(self) -> None:
        inputs, self._inputs = self._inputs, None
        if inputs is None:
            self._outputs = self._module.plan_execute(self._name, False)
        else:
            self._outputs = self._module.run_method(self._name, inputs, False)

    def get_outputs(self, _: bool) -> Any:
        return self._outputs


def _as_bytes(value: Any) -> Any:
    if not isinstance(value, torch.Tensor) or value.is_contiguous() or value.dim_order() == (0, 2, 3, 1):
        return value
    return value.permute(value.dim_order()).view(value.shape)


class _Tee(io.StringIO):
    """Writes through, since the runtime may end the process after its last line."""

    def __init__(self) -> None:
        super().__init__()
        self._log = sys.stderr

    def write(self, text: str) -> int:
        self._log.write(text)
        self._log.flush()
        return super().write(text)


@contextlib.contextmanager
def _listening() -> Iterator[None]:
    with contextlib.redirect_stderr(_Tee()) as log:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            raise Aborted(str(error), log.getvalue()) from error
