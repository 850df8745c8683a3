"""What ExecuTorch's emitter makes of an operator."""

from torch import FunctionSchema

from lowercheck.worker.compat.names import OpOverload
from lowercheck.worker.compat.patching import find


def is_size_arithmetic(operator: OpOverload) -> bool:
    return operator in find("executorch.exir.passes.executorch_prim_ops_registry:_EXECUTORCH_SYM_OPS")


def out_variant(operator: OpOverload) -> FunctionSchema | None:
    try:
        return find("executorch.exir.operator.convert:to_out_variant")(operator)[0]._schema
    except (RuntimeError, AttributeError):  # it has none, as emitting will say
        return None
