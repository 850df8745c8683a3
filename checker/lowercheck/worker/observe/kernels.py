"""Whether the installed release has a CPU kernel for an operator."""

import functools
import importlib.resources
import re
from typing import Literal

from torch import FunctionSchema

from lowercheck.worker.compat import operators, runtime
from lowercheck.worker.compat.names import aten_form, schema_of
from lowercheck.worker.compat.patching import moved

Kernel = tuple[Literal["portable", "other", "none"], str | None]
_LISTS = ("portable/functions.yaml", "portable/custom_ops.yaml", "quantized/quantized.yaml")


@functools.cache
def kernel_of(target: object) -> Kernel:
    overload = aten_form(target)
    if not (schema := schema_of(overload)):
        return "none", None
    if operators.is_size_arithmetic(overload):
        return "portable", None
    names = {kernel_name(each) for each in (schema, operators.out_variant(overload)) if each}
    if names & _portable():
        return "portable", None
    if not names & runtime.operator_names():
        return "none", None
    if not any("Tensor" in str(value.type) for value in schema.returns):
        return "portable", None  # such as `_local_scalar_dense`, which is part of the runtime itself
    return "other", "optimized" if overload.namespace == "aten" else overload.namespace


def kernel_name(schema: FunctionSchema) -> str:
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
