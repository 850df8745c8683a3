"""From a pair's settings to its recipe, and from an exported method to the program that is lowered."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from lowercheck.config.plan import Pipeline
from lowercheck.worker import graphs
from lowercheck.worker.context import Context
from lowercheck.worker.load import exporting, models, own_passes
from lowercheck.worker.load.exporting import Exported
from lowercheck.worker.observe.recorder import Recorder, Track
from lowercheck.worker.operators import aten_operator
from lowercheck.worker.targets.base import Recipe, target
from lowercheck.worker.verify.eager import copied


def recipe_for(context: Context, pipeline: Pipeline) -> Recipe:
    targets = [target(partitioner.backend) for partitioner in pipeline.partitioners]
    own_passes.set_up(context, pipeline.setup)
    recipe, *later = (
        module.recipe(context, partitioner.options, None if index else pipeline.quantize)
        for index, (module, partitioner) in enumerate(zip(targets, pipeline.partitioners, strict=True))
    )
    recipe.partitioners += [partitioner for other in later for partitioner in other.partitioners]
    recipe.passes = [*recipe.passes, *own_passes.passes(context, pipeline.passes)]

    edge, config = pipeline.edge, recipe.edge_config or EdgeCompileConfig()
    flags = {"_check_ir_validity": edge.check_ir_validity, "_skip_dim_order": edge.skip_dim_order}
    recipe.edge_config = dataclasses.replace(
        config,
        _core_aten_ops_exception_list=[
            *config._core_aten_ops_exception_list,
            *map(aten_operator, edge.core_aten_exceptions),
        ],
        preserve_ops=[*config.preserve_ops, *map(aten_operator, edge.preserve_ops)],
        **{name: value for name, value in flags.items() if value is not None},
    )
    recipe.emit_config = dataclasses.replace(recipe.emit_config or ExecutorchBackendConfig(), **pipeline.emit)
    return recipe


def decomposed(program: Any, names: tuple[str, ...]) -> Any:
    if not names:
        return program
    table: dict[Any, Any] = {}
    for name in names:
        found = torch._decomp.get_decompositions([aten_operator(name)])
        if not found:
            raise models.RegistrationError(f"torch has no decomposition of {name}")
        table |= found
    return program.run_decompositions(table)


def is_quantized(program: Any) -> bool:
    return any(graphs.is_quantize(graphs.op_name(node.target)) for node in program.graph.nodes)


def calibration(context: Context, pipeline: Pipeline, name: str, method: Exported) -> list[Any] | None:
    if not pipeline.quantize or not pipeline.quantize.calibration:
        return method.source.calibration
    torch.manual_seed(0)
    data = context.imports.resolve(pipeline.quantize.calibration)
    data = data() if callable(data) else data
    samples = models.samples(data[name] if isinstance(data, Mapping) else data)
    return exporting.narrowed(samples) if pipeline.export.int32_inputs else samples


def quantized(
    recorder: Recorder,
    program: Any,
    method: Exported,
    quantizer: Any,
    samples: list[Any] | None,
    *,
    strict: bool,
    check_float: Callable[[Track], None],
) -> Any:
    """`check_float` is called after the passes that precede quantisation."""
    module, source = program.module(check_guards=False), method.source
    track = recorder.begin(module, "torch.export")
    transform = quantizer.transform_for_annotation

    def transform_and_check(module: Any) -> Any:
        module = recorder.observe(
            "transform_for_annotation", transform, module, functools.partial(transform, module)
        )
        check_float(track)
        return module

    quantizer.transform_for_annotation = transform_and_check
    try:
        observed = recorder.observe(
            "prepare_pt2e", prepare_pt2e, module, lambda: prepare_pt2e(module, quantizer)
        )
    finally:
        del quantizer.transform_for_annotation
    for sample in samples or [source.args]:
        given = ((), dict(sample)) if isinstance(sample, Mapping) else (sample, source.kwargs)
        args, kwargs = copied(given)  # a model may write to its inputs
        observed(*args, **kwargs)
    converted = recorder.observe("convert_pt2e", convert_pt2e, observed, lambda: convert_pt2e(observed))
    with recorder.paused():
        return exporting.export(converted, source, strict)
