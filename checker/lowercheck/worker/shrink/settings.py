"""A pair's settings without those that are the team's own, which a script for others cannot have."""

from msgspec.structs import replace

from lowercheck.backends import BACKENDS
from lowercheck.config.plan import Partitioner, Pipeline
from lowercheck.worker.shrink.graph import NoReproducer

_PUBLIC = ("executorch.", "torch.", "torchao.")


def public(pipeline: Pipeline) -> tuple[Pipeline, list[str]]:
    """Also returns the settings that were left out."""
    if any(BACKENDS[partitioner.backend].code_options for partitioner in pipeline.partitioners):
        raise NoReproducer("the target's recipe is your own code, so ExecuTorch alone cannot lower for it")
    left_out = [name for name in (*pipeline.passes, *pipeline.setup) if not _is_public(name)]
    partitioners = []
    for partitioner in pipeline.partitioners:
        options = BACKENDS[partitioner.backend].public_options(partitioner.options)
        left_out += [name for name in partitioner.options if name not in options]
        partitioners.append(Partitioner(backend=partitioner.backend, options=options))
    quantize = pipeline.quantize
    if quantize and quantize.calibration:
        left_out.append(quantize.calibration)
    return replace(
        pipeline,
        partitioners=tuple(partitioners),
        passes=tuple(filter(_is_public, pipeline.passes)),
        setup=tuple(filter(_is_public, pipeline.setup)),
        quantize=quantize and replace(quantize, calibration=None),
    ), left_out


def _is_public(reference: str) -> bool:
    return reference.startswith(_PUBLIC) and not reference.partition(":")[0].endswith(".py")
