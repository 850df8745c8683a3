"""How a model is exported for the example backend."""

from executorch.backends.example.example_partitioner import ExamplePartitioner
from executorch.backends.example.example_quantizer import ExampleQuantizer

from lowercheck.backends.base import Options
from lowercheck.config.plan import Quantize
from lowercheck.worker.compat.names import edge_config
from lowercheck.worker.flow import Recipe


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    made: Recipe = {
        "partitioner": [ExamplePartitioner()],
        "edge_config": edge_config(check_ir_validity=False),
    }
    if quantize:
        made["quantizer"] = ExampleQuantizer()
    return made
