"""A recipe for Arm's VGF, like the built-in `vgf-int`. It needs the same tools."""

from typing import Any

from executorch.backends.arm.quantizer import VgfQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import EdgeCompileConfig


def vgf() -> dict[str, Any]:
    spec = VgfCompileSpec("TOSA-1.0+INT")
    return {
        "partitioner": VgfPartitioner(spec),
        "quantizer": VgfQuantizer(spec).set_global(get_symmetric_quantization_config()),
        "edge_config": EdgeCompileConfig(_check_ir_validity=False),
    }
