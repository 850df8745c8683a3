"""Random tensors in place of the team's. They give away a range, to the nearest power of two."""

import math

import torch


def stand_in(tensor: torch.Tensor) -> str:
    """An expression for a tensor of the same kind."""
    shape = list(tensor.shape)
    if tensor.dtype == torch.bool:
        return f"torch.rand({shape}) < 0.5"
    if tensor.is_complex():
        return f"torch.randn({shape}, dtype={tensor.dtype})"
    values = tensor.double()
    finite = values[values.isfinite()]
    low, high = (float(finite.min()), float(finite.max())) if finite.numel() else (0.0, 0.0)
    if tensor.is_floating_point():
        limit = torch.finfo(tensor.dtype).max / 2  # the width of the range must be finite too
        low, high = (max(-limit, min(bound, limit)) for bound in (-_round_up(-low), _round_up(high)))
        dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
        return f"torch.empty({shape}{dtype}).uniform_({low:.4g}, {high:.4g})"
    # Inwards, since it may be an index.
    start, end = -int(_round_down(-low)) if low < 0 else 0, int(_round_down(max(high, 0) + 1))
    start = 1 if low > 0 else start  # or a divisor
    return f"torch.randint({start}, {min(end, 2**62)}, {shape}, dtype={tensor.dtype})"


def _round_up(number: float) -> float:
    if number <= 0:
        return -_round_down(-number) if number else 0.0
    return 2.0 ** min(math.ceil(math.log2(number)), 1023)


def _round_down(number: float) -> float:
    return 2.0 ** math.floor(math.log2(number))
