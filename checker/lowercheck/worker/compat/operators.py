"""What ExecuTorch's emitter makes of an operator."""

from torch import FunctionSchema
from torchgen.model import SchemaKind  # type: ignore[import-untyped]

from lowercheck.worker.compat.names import OpOverload
from lowercheck.worker.compat.patching import find


def is_size_arithmetic(operator: OpOverload) -> bool:
    return operator in find("executorch.exir.passes.executorch_prim_ops_registry:_EXECUTORCH_SYM_OPS")


def out_variant(operator: OpOverload) -> FunctionSchema | None:
    try:
        return find("executorch.exir.dialects.edge.op.api:to_variant")(operator, SchemaKind.out)._schema
    except (RuntimeError, AttributeError, AssertionError):  # it has none, as emitting will say
        return None
