"""Operators that the config names, as in `aten.sort.default`."""

import functools
from typing import Any

import torch
from executorch.exir.dialects._ops import ops as exir_ops

from lowercheck.worker.load.models import RegistrationError


def aten_operator(name: str) -> Any:
    return _found(torch.ops, name)


def edge_operator(name: str) -> Any:
    return _found(exir_ops.edge, name)


def _found(root: Any, name: str) -> Any:
    parts = name.split(".")
    try:
        return functools.reduce(getattr, parts if len(parts) > 2 else [*parts, "default"], root)
    except AttributeError:
        raise RegistrationError(f"the config names the operator {name}, which torch does not know") from None
