"""How much of its float model a program keeps, and what the team's own metric makes of it."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch

from lowercheck.config.plan import Pipeline
from lowercheck.results import Quality
from lowercheck.worker import graphs
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.load.models import Exported, narrowed
from lowercheck.worker.observe.recorder import Track
from lowercheck.worker.verify import losses, outputs
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.meter import QualityMeter
from lowercheck.worker.verify.shipped import LoadedProgram, ShippedProgram
from lowercheck.worker.verify.tally import Tally

Metric = Callable[["Program"], Any]


class QualityCheck:
    def __init__(self, tally: Tally, settings: Pipeline, model: Model) -> None:
        self._tally, self._settings, self._methods = tally, settings, model.methods
        self.tracks: dict[str, Track] = {}  # each method on its way through quantisation
        # A model that comes quantised has no float model to be held against.
        floats = [name for name, each in model.methods.items() if not graphs.is_quantized(each.program)]
        calls = [call for call in model.script.calls if call.method in floats or call.exact]
        self.meter = QualityMeter(calls, model.methods)

    def conclude(self) -> None:
        facts, measured = self._tally.facts, self.meter.noisiest
        quantized = bool(self.tracks) or any(call.exact for call in measured)
        facts.quality = quality = self.meter.quality(quantized=quantized)
        if quality is None or not quantized:
            return
        facts.quantization_loss = self.meter.largest_error
        calibrated = any(each.source.calibration for each in self._methods.values()) or bool(
            self._settings.quantize and self._settings.quantize.calibration
        )
        # Inputs of zeros only give a model its shapes.
        has_values = any(tensor.any() for call in measured for tensor in graphs.tensors(call.inputs))
        quality.is_realistic = quality.on_samples or (calibrated and has_values)
        for name, track in self.tracks.items():
            calls = [call for call in measured if call.method == name]
            for stray in losses.stray_inputs(track.revisions[-1].snapshot, calls):
                stray.name += f" of `{name}`" if len(self._methods) > 1 else ""
                quality.stray_inputs.append(stray)
        if calls := [call for call in measured if call.method in self.tracks]:
            worst = min(calls, key=measured.__getitem__)
            quality.layers = losses.worst_layers(self._tally.ownership, self.tracks[worst.method], worst)

    def score(self, shipped: ShippedProgram, metric: Metric) -> None:
        self._tally.announce(None)
        torch.manual_seed(0)
        score = metric(Program(shipped.load(), self._methods, int32=self._settings.export.int32_inputs))
        if not hasattr(score, "__float__") or not math.isfinite(float(score)):
            raise ValueError(f"`metric` must return a finite number, not {score!r:.40}")
        facts = self._tally.facts
        facts.quality = facts.quality or Quality()
        facts.quality.metric = float(score)


class Program:
    """The emitted program, called as the model is. Its other methods are attributes."""

    def __init__(self, running: LoadedProgram, methods: Mapping[str, Exported], *, int32: bool) -> None:
        self._running, self._methods, self._int32 = running, methods, int32

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        only = next(iter(self._methods)) if len(self._methods) == 1 else "forward"
        return getattr(self, only)(*args, **kwargs)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self._methods:
            raise AttributeError(f"the program has no method {name}; it has {', '.join(self._methods)}")
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        method = self._methods[name]
        inputs = method.inputs(args, kwargs)
        if len(inputs) != len(method.inputs()):
            raise TypeError(f"call `{name}` with the arguments that its example has")
        with torch.random.fork_rng(devices=[]):  # a call seeds the generator, which the caller may be using
            given = self._running.call(Call(name, narrowed(inputs) if self._int32 else inputs, "`metric`"))
        return pytree.tree_unflatten(outputs.results(given), method.program.call_spec.out_spec)
