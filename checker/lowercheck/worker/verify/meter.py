"""Signal to noise, and agreement on the top class, between a program and its float model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from torch import Tensor
from torch.fx import Node

from lowercheck.results import Quality
from lowercheck.worker import graphs
from lowercheck.worker.load.models import Exported
from lowercheck.worker.verify import faults, outputs
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.compare import distance, peak_of
from lowercheck.worker.verify.outputs import Outputs

_MOST_DECIBELS = 120.0  # beyond float32's own rounding
_FEWEST_TO_CENTRE = 8  # values; the mean of fewer is much of what they say
# Scores come from a classifier's last layer, where an embedding is pooled or normalised.
_SCORING = ("linear", "addmm", "conv1d", "conv2d", "softmax", "log_softmax")
_KEEPS_SCORES = (
    *("view", "reshape", "flatten", "squeeze", "unsqueeze", "select", "slice", "contiguous", "clone", "to"),
    *("alias", "detach", "dropout", "argmax", "sigmoid", "adaptive_avg_pool2d", "upsample_bilinear2d"),
)


def decibels(signal: float, noise: float) -> float:
    ratio = 10 * math.log10(signal / noise) if 0 < noise < math.inf and signal else math.inf
    return round(max(min(-math.inf if noise == math.inf else ratio, _MOST_DECIBELS), -_MOST_DECIBELS), 1)


def energies(exact: Tensor, given: Tensor) -> tuple[float, float, float]:
    """Of the signal, of the signal less its mean, and of the noise; without infinities and masks."""
    counted = exact.abs() <= peak_of(exact)
    exact = exact[counted].double()
    noise = float((exact - given[counted]).square().sum())
    centred = exact - exact.mean() if exact.numel() >= _FEWEST_TO_CENTRE else exact
    return (
        float(exact.square().sum()),
        float(centred.square().sum()),
        math.inf if math.isnan(noise) else noise,
    )


@dataclass
class _Sums:
    signal: float = 0.0
    centred: float = 0.0
    noise: float = 0.0
    answers: int = 0
    agreeing: int = 0


class QualityMeter:
    """Over the team's samples, or else over the example inputs. Made-up calls are not like real data."""

    def __init__(self, calls: Iterable[Call], methods: Mapping[str, Exported]) -> None:
        calls, self._methods = list(calls), methods
        examples = {call.method: call for call in reversed(calls)}
        sampled = {call.method for call in calls if call.is_sample}
        self._waiting = {call for call in calls if call.is_sample}
        self._waiting |= {call for name, call in examples.items() if name not in sampled}
        self._sums: dict[tuple[str, str], _Sums] = defaultdict(_Sums)
        self.noisiest: dict[Call, float] = {}  # each call that was measured, with its worst ratio
        self.largest_error: float | None = None  # as a share of its output's peak

    def add(self, call: Call, given: Outputs) -> None:
        if call not in self._waiting:
            return
        self._waiting.remove(call)
        self.noisiest[call] = _MOST_DECIBELS
        for name, exact in outputs.without_updates(call.exact or call.expected).items():
            value = given.get(name)
            if not (isinstance(exact, Tensor) and isinstance(value, Tensor) and exact.shape == value.shape):
                continue
            sums = self._sums[call.method, name]
            if exact.is_floating_point() and (peak := peak_of(exact)):
                signal, centred, noise = energies(exact, value)
                sums.signal += signal
                sums.centred += centred or signal
                sums.noise += noise
                self.noisiest[call] = min(self.noisiest[call], decibels(signal, noise))
                error = faults.rounded(float(distance(exact, value).max()) / peak)
                self.largest_error = max(self.largest_error or 0, error or 0)
            if (top := _top_class(exact)) is not None:
                sums.answers += top.numel()
                sums.agreeing += int((top == _top_class(value)).sum())

    def quality(self, *, quantized: bool) -> Quality | None:
        if not self.noisiest:
            return None
        found = Quality(quantized=quantized, calls=len(self.noisiest))
        found.on_samples = any(call.is_sample for call in self.noisiest)
        ratios = {key: decibels(one.signal, one.noise) for key, one in self._sums.items() if one.signal}
        if ratios:
            method, name = min(ratios, key=ratios.__getitem__)
            found.snr = ratios[method, name]
            found.centred_snr = min(decibels(one.centred, one.noise) for one in self._sums.values())
            found.output = name if len(self._methods) == 1 else f"{name} of `{method}`"
        last = {(method, name): _last_op(self._methods[method], name) for method, name in self._sums}
        found.last_ops = sorted(set(last.values()))
        answered = [key for key, one in self._sums.items() if one.answers]
        scores = [key for key in answered if last[key] in _SCORING]
        if chosen := [self._sums[key] for key in scores or answered[:1]]:
            worst = min(chosen, key=lambda one: one.agreeing / one.answers)
            found.answers, found.agreeing, found.has_scores = worst.answers, worst.agreeing, bool(scores)
        return found


def _top_class(output: Tensor) -> Tensor | None:
    """Images have their classes on the second axis. An integer output is an answer already."""
    if not output.is_floating_point():
        return None if output.is_complex() else output
    axis = 1 if output.dim() > 3 else -1
    return output.argmax(axis) if output.dim() and output.shape[axis] > 1 else None


def _last_op(method: Exported, name: str) -> str:
    program = method.program
    specs, returned = program.graph_signature.output_specs, program.graph.output_node().args[0]
    results = [node for node, spec in zip(returned, specs, strict=True) if spec.kind.name == "USER_OUTPUT"]
    node = outputs.numbered(results).get(name)
    while isinstance(node, Node) and _bare(node) in _KEEPS_SCORES:
        node = node.args[0]
    return _bare(node) if isinstance(node, Node) else ""


def _bare(node: Node) -> str:
    is_aten = (op := graphs.op_name(node.target)).startswith("aten.")
    return op.split(".")[1].rstrip("_") if is_aten else ""
