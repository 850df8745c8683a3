"""ExecuTorch's host runtime."""

from typing import Any

from lowercheck.worker.compat.patching import find

_BINDINGS = "executorch.extension.pybindings.portable_lib"


def operator_names() -> set[str]:
    return set(find(f"{_BINDINGS}:_get_operator_names")())


def run(program: bytes, inputs: list[Any]) -> list[Any]:
    find(f"{_BINDINGS}:_unsafe_reset_threadpool")(1)
    module = find(f"{_BINDINGS}:_load_for_executorch_from_buffer")(program)
    return [value.clone() for value in module.forward(inputs)]  # they lie in the module's own memory
