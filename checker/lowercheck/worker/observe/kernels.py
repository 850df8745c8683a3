"""Whether the installed release has a CPU kernel for an operator."""

import contextlib
import functools
import importlib.resources
import re
from typing import Any, Literal

from lowercheck.worker.compat import runtime
from lowercheck.worker.compat.patching import find, moved

Kernel = tuple[Literal["portable", "other", "none"], str | None]
_LISTS = ("portable/functions.yaml", "portable/custom_ops.yaml", "quantized/quantized.yaml")


@functools.cache
def kernel_of(target: Any) -> Kernel:
    if not hasattr(target, "_schema"):
        return "none", None
    overload = getattr(target, "_op", target) if hasattr(target, "to_out_variant") else target
    if overload in find("executorch.exir.passes.executorch_prim_ops_registry:_EXECUTORCH_SYM_OPS"):
        return "portable", None
    names = {_qualified(overload._schema)}
    with contextlib.suppress(RuntimeError, AttributeError):  # it has no out variant, as emitting will say
        names.add(_qualified(find("executorch.exir.operator.convert:to_out_variant")(overload)[0]._schema))
    if names & _portable():
        return "portable", None
    if not names & runtime.operator_names():
        return "none", None
    if not any("Tensor" in str(value.type) for value in overload._schema.returns):
        return "portable", None  # such as `_local_scalar_dense`, which is part of the runtime itself
    return "other", "optimized" if overload.namespace == "aten" else overload.namespace


def _qualified(schema: Any) -> str:
    return f"{schema.name}.{schema.overload_name}".rstrip(".")


@functools.cache
def _portable() -> set[str]:
    names = set()
    for name in _LISTS:
        file = importlib.resources.files("executorch") / "kernels" / name
        if not file.is_file():
            raise moved(f"kernels/{name} is gone")
        for found in re.findall(
            r"^- (?:op|func): *([\w:.]+)", file.read_text(encoding="utf-8"), re.MULTILINE
        ):
            names.add(found if "::" in found else f"aten::{found}")
    return names
