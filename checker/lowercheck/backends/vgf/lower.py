"""How a model is exported for VGF: to the same bytes as by Arm's aot_arm_compiler."""

import os
import sysconfig

import torch
from executorch.backends.arm.quantizer import VgfQuantizer
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.base import Options
from lowercheck.backends.tosa.lower import check_known, configured, simulated, warm
from lowercheck.config.plan import Quantize
from lowercheck.worker.compat.arm import tosa_graph
from lowercheck.worker.compat.names import edge_config
from lowercheck.worker.flow import Recipe

__all__ = ["check", "recipe", "replay", "warm"]


def check(options: Options) -> None:
    check_known(options.keys() - {"vgf_spec"}, VgfCompileSpec)
    # ExecuTorch 1.4 looks for the converter on the PATH alone, and the environment may not be activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    spec = VgfCompileSpec(options.pop("vgf_spec"), **options)
    made: Recipe = {
        "partitioner": [VgfPartitioner(spec)],
        "edge_config": edge_config(check_ir_validity=False),
        "emit_config": ExecutorchBackendConfig(extract_delegate_segments=False),
    }
    if quantize:
        made["quantizer"] = configured(VgfQuantizer(spec), quantize)
    return made


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    return simulated(tosa_graph(delegate, VgfCompileSpec), delegate, args)
