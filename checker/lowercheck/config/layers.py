"""Combining layers of settings: lists add up, mappings merge by key, and for anything else the last wins."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from lowercheck.backends import BACKENDS
from lowercheck.config.forms import Entries
from lowercheck.config.plan import (
    DEFAULT_TIMEOUT,
    Edge,
    Export,
    Pair,
    Partitioner,
    Pipeline,
    Policy,
    Quantize,
    Source,
    Tolerance,
)
from lowercheck.config.quantization import quantization
from lowercheck.config.settings import SETTINGS
from lowercheck.config.variants import Target

Settings = dict[str, Any]


def combine(layers: Iterable[Entries]) -> Settings:
    settings: Settings = {}
    for layer in layers:
        settings = _over(settings, {key: value for key, value in layer.items() if key in SETTINGS})
    return settings


def _over(below: Mapping[str, Any], above: Mapping[str, Any]) -> Settings:
    combined = dict(below)
    for key, value in above.items():
        earlier = below.get(key)
        if isinstance(earlier, tuple):
            combined[key] = earlier + value
        elif isinstance(earlier, dict) and isinstance(value, dict):
            combined[key] = _over(earlier, value)
        else:
            combined[key] = value
    return combined


def _partitioner(target: Target, settings: Settings, quantize: Quantize | None) -> Partitioner:
    own = target.built_in.partitioner.options
    options = own | BACKENDS[target.backend].implied_options(own, quantize) | _options(target, settings)
    return Partitioner(backend=target.backend, options=dict(sorted(options.items())))


def _options(target: Target, settings: Settings) -> Settings:
    """One `options:` can serve several backends."""
    known = BACKENDS[target.backend].options
    return {name: value for name, value in settings.get("options", {}).items() if name in known}


def pipeline_of(
    target: Target, settings: Settings, layers: Sequence[Entries], shared: Sequence[Entries]
) -> Pipeline:
    """`shared` are those of `layers` that other targets have too."""
    quantize = quantization(target, _options(target, settings), layers, shared)
    chain = [(target, settings), *((later, combine(later.layers)) for later in target.then)]
    return replace(
        command_pipeline(settings),
        partitioners=tuple(_partitioner(one, own, quantize) for one, own in chain),
        export=Export(**settings.get("export", {})),
        quantize=quantize,
        edge=Edge(**settings.get("edge", {})),
        emit=dict(sorted(settings.get("emit", {}).items())),
        passes=settings.get("passes", ()),
        setup=settings.get("setup", ()),
    )


def command_pipeline(settings: Settings) -> Pipeline:
    """Only how a program is checked. A command decides all the rest itself."""
    return Pipeline(
        partitioners=(),
        numerics=settings.get("numerics", True),
        metric=(settings.get("metric") or {}).get("function"),
        runner=settings.get("runner") or (),
        kernels=settings.get("kernels", ()),
        tolerance=Tolerance(**settings.get("tolerance", {})),
    )


def pair_of(
    model: str, target: str, source: Source, pipeline: Pipeline, settings: Settings, line: int
) -> Pair:
    return Pair(
        model=model,
        target=target,
        source=source,
        pipeline=pipeline,
        policy=_policy(settings),
        timeout=float(settings.get("timeout", DEFAULT_TIMEOUT)),
        line=line,
    )


def _policy(settings: Settings) -> Policy:
    return Policy(
        allow=settings.get("allow", ()),
        kernels=settings.get("kernels", ()),
        expect=settings.get("expect", ()),
        known_failures=settings.get("known_failure", ()),
        max_partitions=settings.get("max_partitions"),
        max_pte_bytes=settings.get("max_size"),
        max_sram_bytes=settings.get("max_sram"),
        max_memory_bytes=settings.get("max_memory"),
        max_cycles=settings.get("max_cycles"),
        min_snr=settings.get("min_snr"),
        min_agreement=settings.get("min_agreement"),
        min_metric=(settings.get("metric") or {}).get("min"),
        require=settings.get("require", "none"),
    )
