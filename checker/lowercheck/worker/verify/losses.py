"""Where quantisation loses precision: in which layers, and at which inputs."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from lowercheck.ownership import Ownership
from lowercheck.results import InputRange, LayerLoss
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.recorder import Track
from lowercheck.worker.observe.snapshot import Op, Ref, Snapshot
from lowercheck.worker.verify import interpreter, outputs
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.compare import peak_of
from lowercheck.worker.verify.meter import energies

_MOST_LAYERS = 3
_MOST_VALUES = 2**26  # each is held about three times
_ACTIVATIONS = ("aten.relu", "aten.hardtanh", "aten.clamp")
_TOO_WIDE = 2  # times the calibrated range
_TOO_NARROW = 16  # which leaves an int8 input four bits


def worst_layers(ownership: Ownership, track: Track, call: Call) -> list[LayerLoss]:
    """`track` followed a method through quantisation."""
    snapshots = [revision.snapshot for revision in track.revisions]
    observed = next((one for one in reversed(snapshots) if not _quantize_ops(one)), snapshots[0])
    probe = _Probe(observed, snapshots[-1])
    # RuntimeError: an operator has no derivative. The layers are then not named, and nothing else is lost.
    with contextlib.suppress(interpreter.Unrunnable, RuntimeError), torch.enable_grad():
        probe.weigh(outputs.results(interpreter.run(snapshots[-1], call.inputs, probe)))
    found: dict[object, LayerLoss] = {}
    total = sum(probe.noise.values())
    for op in sorted(probe.noise, key=lambda op: -probe.noise[op]) if 0 < total < math.inf else ():
        module, where = locations.innermost_module(op.modules), locations.of_stack(ownership, op.stack)
        name = "input" if op.kind == "input" else op.form.name
        loss = LayerLoss(op=name, module=module, share=0, **where.fields())
        found.setdefault(name if op.kind == "input" else module or where, loss).share += (
            probe.noise[op] / total
        )
    worst = sorted(found.values(), key=lambda loss: -loss.share)[:_MOST_LAYERS]
    return [replace(loss, share=round(loss.share, 2)) for loss in worst if loss.share >= 0.01]


class _Probe:
    """Runs a quantised graph in floats, and weighs each rounding by its gradient at the outputs.

    A layer's own ratio would mislead: one huge channel hides the ruin of the others.
    """

    def __init__(self, observed: Snapshot, quantized: Snapshot) -> None:
        self.noise: dict[Op, float] = defaultdict(float)
        self._before = {op.key: op for op in observed.everything}
        self._after = {op.key: op for op in quantized.everything}
        self._unrounded = WeakIdKeyDictionary()
        self._zero = torch.zeros((), requires_grad=True)
        self._latest: list[Tensor] = []  # stands in for outputs that are no floats, such as a top class
        self._held = 0

    def weigh(self, results: list[Any]) -> None:
        ends = [one for one in graphs.tensors(results) if one.requires_grad] or self._latest
        # The gradient of a random projection has, on average, the energy of the whole Jacobian.
        scales = [math.sqrt(energies(one.detach(), one.detach())[0]) or 1 for one in ends]
        weights = [torch.randn_like(one) / scale for one, scale in zip(ends, scales, strict=True)]
        torch.autograd.grad(ends, self._zero, weights)

    def __call__(self, op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        weights = dict(self._float_weights(op, args))
        if not (weights or graphs.is_quantize(op.form.name)):
            return function(*args, **kwargs)
        with torch.no_grad():
            value = function(*args, **kwargs)
        if weights:
            exact = function(*(weights.get(at, given) for at, given in enumerate(args)), **kwargs)
            return self._noted(op, exact, value)
        if args[0] in self._unrounded:
            source, exact = self._unrounded[args[0]]
            return self._noted(source, exact, value)
        if isinstance(value, Tensor) and args[0].is_floating_point():
            source = self._after[op.inputs[0]]
            while source.inputs and (source.form.name == "getitem" or graphs.is_quantize(source.form.name)):
                source = self._after[source.inputs[0]]
            if source.form.name.startswith(_ACTIVATIONS):  # which is rounded with the layer before it
                layer = self._after[source.inputs[0]]
                source = source if graphs.is_quantize(layer.form.name) else layer
            self._unrounded[value] = source, args[0]
        return value

    def _float_weights(self, op: Op, args: Any) -> Iterator[tuple[int, Tensor]]:
        twin = None if graphs.is_quantize(op.form.name) else self._before.get(op.key)
        for at, ref in enumerate(twin.args if twin and twin.target is op.target else ()):
            source = self._before.get(ref.key) if isinstance(ref, Ref) else None
            while source and source.kind == "call_module":  # an observer
                source = self._before.get(source.inputs[0])
            is_weight = source and source.kind == "constant" and not graphs.mutates(op.target)
            if source and is_weight and graphs.is_quantize(self._after[op.args[at].key].form.name):
                yield at, source.target

    def _noted(self, op: Op, exact: Any, given: Any) -> Any:
        if op.kind == "constant" or not (isinstance(exact, Tensor) and exact.is_floating_point()):
            return exact
        self._held += exact.numel()
        if self._held > _MOST_VALUES:
            raise interpreter.Unrunnable("its gradients would take too much memory")
        error = (given.detach() - exact.detach()).nan_to_num(0, 0, 0)

        def add(gradient: Tensor | None) -> None:
            self.noise[op] += 0 if gradient is None else float((gradient * error).square().nansum())

        self._latest = [exact + self._zero]
        self._latest[0].register_hook(add)
        return self._latest[0].clone()  # the next operator may write to it


def stray_inputs(quantized: Snapshot, calls: Sequence[Call]) -> Iterator[InputRange]:
    """The inputs of one method that reach far beyond their calibrated range, or fill little of it."""
    positions = {op.key: at for at, op in enumerate(one for one in quantized.ops if one.kind == "input")}
    for op in _quantize_ops(quantized):
        is_static = ".quantize_per_tensor." in op.form.name and isinstance(op.args[1], float)
        if not is_static or (at := positions.pop(op.inputs[0], None)) is None:
            continue
        scale, zero, least, most = op.args[1:5]
        low, high = (least - zero) * scale, (most - zero) * scale
        values = [value[value.abs() <= peak_of(value)] for value in (call.inputs[at] for call in calls)]
        ends = [float(end) for value in values if value.numel() for end in value.aminmax()]
        reach = max([0, *ends]) - min([0, *ends])
        overall = max([high, *ends]) - min([low, *ends])
        if math.isfinite(reach) and reach and not overall / _TOO_WIDE < high - low < reach * _TOO_NARROW:
            yield InputRange(name=f"input {at}", seen=(min(ends), max(ends)), calibrated=(low, high))


def _quantize_ops(snapshot: Snapshot) -> list[Op]:
    return [op for op in snapshot.ops if graphs.is_quantize(op.form.name)]
