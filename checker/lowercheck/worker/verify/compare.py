"""Whether two sets of outputs agree, on the scale of each output."""

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from lowercheck.config.plan import Tolerance
from lowercheck.worker.verify.outputs import ALL_RESULTS, UNSEEN, Outputs, is_update, results

# A share of the output's peak, for the least precise dtype in the graph.
_RELATIVE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}
_APPROXIMATE_RELATIVE = 3e-3
_QUANTIZED_RELATIVE = 5e-3
_STEPS = 2
_TOO_SENSITIVE = 0.25  # of the peak: a tolerance this wide proves little
_SMALLEST_PART = 1e-4  # of its output's peak; a part may be zero by chance
_MASK = 1e30  # values this large stand for infinity, and would make any error look small
LOW_MASK = -9e3  # and so do -1e4 and -1e9, when they are far below all the rest


@dataclass
class Difference:
    output: str
    error: float
    tolerance: float
    remark: str | None = None  # where the outputs cannot be subtracted

    @property
    def excess(self) -> float:
        return self.error / self.tolerance if self.tolerance else math.inf if self.error else 0


@dataclass
class Judge:
    expected: Outputs
    tolerance: Tolerance
    precision: torch.dtype = torch.float32
    steps: dict[str, float] = field(default_factory=dict)  # of the outputs that are quantised
    peaks: Outputs = field(default_factory=dict)  # element by element, for the outputs that have parts
    quantized: bool = False
    approximate: bool = False  # the graph has a function that backends replace with a polynomial
    leeway: float = 0  # the least share of a peak that the device which ran it may be off by
    finite_only: bool = False  # for passes that replace infinities on purpose
    # For each output, how far each element of the expected one moves under harmless rounding.
    noise: dict[str, Tensor] = field(default_factory=dict)
    spread: dict[str, float] = field(default_factory=dict)  # the same, as a root mean square
    close_calls: Outputs = field(default_factory=dict)  # masks of the elements that noise can make jump
    updates: frozenset[str] = frozenset()  # the buffers and inputs that must be written
    ignored: set[str] = field(default_factory=set)

    @property
    def allowed_steps(self) -> float:
        return _STEPS if self.tolerance.steps is None else self.tolerance.steps

    def worst(self, actual: Outputs) -> Difference | None:
        """The output that is furthest out, or nearest to its limit. None when there is none to compare."""
        wanted, given = results(self.expected), results(actual)
        if len(wanted) != len(given):
            return Difference(
                ALL_RESULTS, math.inf, 0, remark=f"are {len(given)} where the model has {len(wanted)}"
            )
        lost, renamed = self.updates - actual.keys(), set(filter(is_update, actual)) - self.updates
        if len(lost) > len(renamed):  # before 1.5, Arm's passes give a buffer another name
            return Difference(
                min(lost), math.inf, 0, remark="is never written, although the model changes it"
            )
        found = [
            self._difference(name, _tensor(expected), _tensor(actual[name]))
            for name, expected in self.expected.items()
            if actual.get(name, UNSEEN) is not UNSEEN
            and name not in self.ignored
            and isinstance(expected, Tensor | int | float)
        ]
        return max(found, key=lambda difference: difference.excess, default=None)

    def agrees(self, actual: Outputs) -> bool:
        worst = self.worst(actual)
        return worst is None or worst.excess <= 1

    def unlikely(self, actual: Outputs) -> list[str]:
        """The outputs that need the allowance for noise, and are further out overall than any trial was."""
        strict = replace(self, noise={})
        return [
            name
            for name, spread in self.spread.items()
            if name in actual and name not in self.ignored
            if strict._difference(name, _tensor(self.expected[name]), _tensor(actual[name])).excess > 1
            if root_mean_square(distance(self.expected[name], actual[name])) > spread
        ]

    def too_sensitive(self) -> list[str]:
        """The outputs whose allowance for noise is so wide that agreeing proves little."""
        names = []
        for name, noise in self.noise.items():
            expected = _tensor(self.expected[name])
            if name in self.ignored or not noise.numel():
                continue
            if expected.is_floating_point():
                peaks, close = self._peaks(name, expected), self._close(name, noise)
                wide = self._for_noise(name, noise) > _TOO_SENSITIVE * peaks
                jumps = close & (noise > self._allowed(name, peaks))
                sensitive = (wide & ~close).any() or jumps.double().mean() > 0.5
            else:
                sensitive = (noise > 0).all()
            names += [name] if sensitive else []
        return names

    def _close(self, name: str, like: Tensor) -> Tensor:
        return self.close_calls.get(name, torch.zeros_like(like, dtype=torch.bool))

    def _for_noise(self, name: str, noise: Tensor) -> Tensor:
        """Twice the largest noise in each element's part. A jump widens it only for the close calls."""
        parts = torch.zeros_like(noise, dtype=torch.long)
        if name in self.peaks:
            parts = self._peaks(name, _tensor(self.expected[name])).unique(return_inverse=True)[1]
        close = self._close(name, noise)

        def by_part(values: Tensor) -> Tensor:
            largest = values.new_zeros(int(_largest(parts)) + 1)
            return largest.scatter_reduce(0, parts.flatten(), values.flatten(), "amax")[parts]

        return 2 * torch.where(close, by_part(noise), by_part(noise.masked_fill(close, 0)))

    def _difference(self, name: str, expected: Tensor, actual: Tensor) -> Difference:
        if expected.shape != actual.shape:
            return Difference(
                name, math.inf, 0, remark=f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
            )
        errors = distance(expected, actual)
        if self.finite_only:
            errors = errors.masked_fill(~_ordinary(expected), 0)
        noise = self.noise.get(name)
        if expected.is_floating_point():
            allowed = self._allowed(name, self._peaks(name, expected))
            if noise is not None:
                errors = errors.masked_fill(noise.isinf(), 0)
                allowed += self._for_noise(name, noise.masked_fill(noise.isinf(), 0))
        else:
            errors = errors if noise is None else errors.masked_fill(noise > 0, 0)  # a tie, or near enough
            allowed = torch.full_like(errors, (self.tolerance.relative or 0) * peak_of(expected))
        if not errors.numel():
            return Difference(name, 0, 0)
        errors, allowed = errors.flatten(), allowed.flatten() + self.tolerance.absolute
        worst = (errors / allowed.clamp(min=1e-200)).argmax()
        error = float(errors[worst])
        remark = "has NaN or infinity where the model has not, or the reverse" if math.isinf(error) else None
        return Difference(name, error, float(allowed[worst]), remark)

    def _peaks(self, name: str, expected: Tensor) -> Tensor:
        whole, parts = peak_of(expected), self.peaks.get(name)
        if parts is None or parts.shape != expected.shape:
            return torch.full_like(expected, whole, dtype=torch.float64)
        return parts.clamp(whole * _SMALLEST_PART, whole)

    def _allowed(self, name: str, peaks: Tensor) -> Tensor:
        relative = max(
            _RELATIVE[self.precision],
            self.leeway,
            _APPROXIMATE_RELATIVE if self.approximate else 0,
            _QUANTIZED_RELATIVE if self.quantized else 0,
        )
        relative = relative if self.tolerance.relative is None else self.tolerance.relative
        return (relative * peaks).clamp(min=(self.allowed_steps + 0.01) * self.steps.get(name, 0))


def distance(expected: Tensor, actual: Tensor) -> Tensor:
    """Element by element; infinite where only one side is NaN, infinite or a mask."""
    expected, actual = _tensor(expected), _tensor(actual)
    if not expected.is_floating_point() and not actual.is_floating_point():
        return (expected.long() - actual.long()).abs().double()
    first, second = expected.double(), actual.double()
    both_masks = ~_ordinary(expected) & ~_ordinary(actual) & (first.sign() == second.sign())
    same = (first.isnan() & second.isnan()) | (both_masks & ~first.isnan() & ~second.isnan())
    same |= _low_masks(expected) & ((first - second).abs() <= 0.01 * first.abs())
    return (first - second).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def root_mean_square(errors: Tensor) -> float:
    return float(errors.masked_fill(errors.isinf(), 0).square().mean().sqrt())


def peak_of(tensor: Tensor) -> float:
    tensor = _tensor(tensor)
    return _largest(tensor.double().abs().masked_fill(~_ordinary(tensor) | _low_masks(tensor), 0))


def _low_masks(tensor: Tensor) -> Tensor:
    values = tensor.double().masked_fill(~_ordinary(tensor), 0)
    low = values < LOW_MASK
    rest = _largest(values.abs().masked_fill(low, 0))
    is_apart = tensor.is_floating_point() and bool(low.any()) and 0 < 100 * rest < -float(values[low].max())
    return low & is_apart


def _ordinary(tensor: Tensor) -> Tensor:
    limit = min(_MASK, torch.finfo(tensor.dtype).max * 0.99) if tensor.is_floating_point() else _MASK
    return tensor.double().abs() < limit


def _largest(values: Tensor) -> float:
    return float(values.max()) if values.numel() else 0.0


def _tensor(value: object) -> Tensor:
    tensor = torch.as_tensor(math.nan if value is None else value)
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
