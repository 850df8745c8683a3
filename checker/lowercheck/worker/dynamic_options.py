"""The options that the official flows set for a model whose inputs have dynamic sizes."""

from collections.abc import Iterable

import torch
from msgspec.structs import replace
from torch.export import ExportedProgram

from lowercheck.backends import BACKENDS
from lowercheck.jobs import Lower


def with_dynamic_options(job: Lower, programs: Iterable[ExportedProgram]) -> Lower:
    if not any(map(_has_dynamic_inputs, programs)):
        return job
    pipeline = job.pair.pipeline
    partitioners = tuple(
        replace(one, options={**BACKENDS[one.backend].dynamic_options, **one.options})
        for one in pipeline.partitioners
    )
    return replace(job, pair=replace(job.pair, pipeline=replace(pipeline, partitioners=partitioners)))


def _has_dynamic_inputs(program: ExportedProgram) -> bool:
    names = set(program.graph_signature.user_inputs)
    values = (
        node.meta.get("val") for node in program.graph.find_nodes(op="placeholder") if node.name in names
    )
    return any(
        isinstance(size, torch.SymInt) for value in values for size in getattr(value, "shape", [value])
    )
