"""Private names of torch and ExecuTorch, under public ones. A reproducer may hold copies of these."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig
from executorch.exir.dialects._ops import ops as exir_ops
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import FakeTensor
from torch.utils import _pytree as pytree

__all__ = ["FakeTensor", "HigherOrderOperator", "OpOverload", "exir_ops", "pytree"]


def schema_of(target: object) -> torch.FunctionSchema | None:
    return getattr(target, "_schema", None)


def aten_form(target: Any) -> OpOverload:
    """An edge operator's original."""
    return target._op if hasattr(target, "to_out_variant") else target


def writes_to(tensor: torch.Tensor) -> int:
    """A count that grows with each write in place."""
    return 0 if tensor.is_inference() else tensor._version


def decompositions(operators: Sequence[OpOverload]) -> dict[OpOverload, Any]:
    return torch._decomp.get_decompositions(operators)


@contextlib.contextmanager
def real_tensors() -> Iterator[None]:
    """A pass may be running, under a fake mode or with subclasses' own dispatch."""
    with (
        torch._C._DisableTorchDispatch(),
        torch._C.DisableTorchFunction(),
        torch._C._DisablePythonDispatcher(),
    ):
        yield


def edge_config(
    start: EdgeCompileConfig | None = None,
    check_ir_validity: bool | None = None,
    skip_dim_order: bool | None = None,
    core_aten_exceptions: Sequence[OpOverload] = (),
    preserve_ops: Sequence[OpOverload] = (),
) -> EdgeCompileConfig:
    config = start or EdgeCompileConfig()
    switches = {"_check_ir_validity": check_ir_validity, "_skip_dim_order": skip_dim_order}
    return dataclasses.replace(
        config,
        _core_aten_ops_exception_list=[*config._core_aten_ops_exception_list, *core_aten_exceptions],
        preserve_ops=[*config.preserve_ops, *preserve_ops],
        **{name: value for name, value in switches.items() if value is not None},
    )
