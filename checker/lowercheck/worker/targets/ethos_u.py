"""Arm's Ethos-U NPUs, through TOSA and Vela."""

from pathlib import Path
from typing import Any

import ethosu.vela.vela  # noqa: F401  (ExecuTorch would miss it only in mid-lowering)
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer

from lowercheck.config.plan import Quantize
from lowercheck.worker.context import Context
from lowercheck.worker.targets import tosa
from lowercheck.worker.targets.base import Recipe

warm = tosa.warm


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    options = dict(options)
    if "config_ini" in options:
        context.tracker.note("file", Path(options["config_ini"]))
    if "extra_flags" in options:
        options["extra_flags"] = list(options["extra_flags"])
    spec = EthosUCompileSpec(options.pop("accelerator"), **options)
    return tosa.arm_recipe(EthosUPartitioner(spec), EthosUQuantizer(spec) if quantize else None, quantize)
