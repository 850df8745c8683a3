"""From a pair's settings to what the steps in `flow` take."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import asdict, replace

from lowercheck import backends
from lowercheck.config.plan import Edge, Partitioner, Pipeline, Quantize
from lowercheck.worker import graphs
from lowercheck.worker.context import Context
from lowercheck.worker.flow import Call, Recipe
from lowercheck.worker.load import models, own_passes
from lowercheck.worker.load.backend_code import lowering_module


def with_dynamic_options(pipeline: Pipeline, methods: Iterable[models.Exported]) -> Pipeline:
    """Adds those that the official flows set, if an input has a dynamic size."""
    values = (value for method in methods for value in graphs.input_values(method.program))
    if not any(
        isinstance(size, torch.SymInt) for value in values for size in getattr(value, "shape", [value])
    ):
        return pipeline
    partitioners = tuple(
        replace(one, options={**backends.BACKENDS[one.backend].dynamic_options, **one.options})
        for one in pipeline.partitioners
    )
    return replace(pipeline, partitioners=partitioners)


def recipe_for(context: Context, pipeline: Pipeline) -> Recipe:
    for partitioner in pipeline.partitioners:  # the team's set-up adds to what these imports register
        lowering_module(partitioner.backend)
    own_passes.set_up(context, pipeline.setup)
    first, *later = pipeline.partitioners
    recipe = _recipe(context, first, pipeline.quantize)
    for partitioner in later:
        recipe["partitioner"] += _recipe(context, partitioner, None)["partitioner"]
    recipe["passes"] = [*recipe.get("passes", ()), *own_passes.passes(context, pipeline.passes)]
    return recipe


def _recipe(context: Context, partitioner: Partitioner, quantize: Quantize | None) -> Recipe:
    backend, module = backends.BACKENDS[partitioner.backend], lowering_module(partitioner.backend)
    options = copy.deepcopy(partitioner.options)
    for name in options.keys() & backend.file_options:
        context.tracker.note("file", Path(options[name]))
    for name in options.keys() & backend.code_options:
        options[name] = context.imports.resolve(options[name])
    if hasattr(module, "check"):
        module.check(options)
    return module.recipe(options, quantize)


def edge_settings(edge: Edge) -> dict[str, Any]:
    """The keywords of `flow.lowered`."""
    return {name: value for name, value in asdict(edge).items() if name != "decompose"}


def calibration(context: Context, pipeline: Pipeline, name: str, method: models.Method) -> list[Call]:
    samples = method.calibration
    if pipeline.quantize and pipeline.quantize.calibration:
        torch.manual_seed(0)
        data = context.imports.resolve(pipeline.quantize.calibration)
        data = data() if callable(data) else data
        samples = models.samples(data[name] if isinstance(data, Mapping) else data)
        samples = models.narrowed(samples) if pipeline.export.int32_inputs else samples
    return [
        ((), dict(sample)) if isinstance(sample, Mapping) else (sample, method.kwargs)
        for sample in samples or [method.args]
    ]
