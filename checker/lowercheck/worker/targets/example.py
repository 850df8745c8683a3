"""ExecuTorch's example backend."""

from typing import Any

from executorch.backends.example.example_partitioner import ExamplePartitioner
from executorch.backends.example.example_quantizer import ExampleQuantizer
from executorch.exir import EdgeCompileConfig

from lowercheck.config.plan import Quantize
from lowercheck.worker.context import Context
from lowercheck.worker.targets.base import Recipe


def warm() -> None:
    """The imports are all that it needs."""


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    quantizer = ExampleQuantizer() if quantize else None
    return Recipe([ExamplePartitioner()], quantizer, EdgeCompileConfig(_check_ir_validity=False))
