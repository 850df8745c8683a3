"""Models written as one lambda. Its defaults are the inputs, and also the layers and weights."""

from typing import NamedTuple

import torch
from torch import nn
from torch.export import Dim


class Varying(NamedTuple):
    """An input with a dynamic size."""

    example: torch.Tensor
    dim: int
    low: int = 2
    high: int = 12


def rand(*shape):
    return torch.randn(shape)


def ints(*shape, low=0, high=4):
    return torch.randint(low, high, shape)


def weight(*shape):
    return constant(rand(*shape))


def constant(tensor):
    return nn.Parameter(tensor, requires_grad=False)


class Tiny(nn.Module):
    """Several functions side by side, each with its own inputs."""

    def __init__(self, *functions):
        super().__init__()
        self.functions, self.given = functions, []
        for number, function in enumerate(functions):
            for position, value in enumerate(function.__defaults__):
                if isinstance(value, nn.Module | nn.Parameter):
                    setattr(self, f"part_{number}_{position}", value)
                else:
                    self.given.append(value)

    def forward(self, *inputs):
        rest, results = iter(inputs), []
        for number, function in enumerate(self.functions):
            parts = (getattr(self, f"part_{number}_{at}", None) for at in range(len(function.__defaults__)))
            results.append(function(*[next(rest) if part is None else part for part in parts]))
        return results


def build(*functions):
    model = Tiny(*functions).eval()
    given, model.given = model.given, None
    sizes = {(one.low, one.high): None for one in given if isinstance(one, Varying)}
    sizes = {ends: Dim(f"size_{ends[0]}_{ends[1]}", min=ends[0], max=ends[1]) for ends in sizes}
    shapes = tuple({one.dim: sizes[one.low, one.high]} if isinstance(one, Varying) else None for one in given)
    args = tuple((one.example if isinstance(one, Varying) else one).clone() for one in given)
    return {"model": model, "args": args} | ({"dynamic_shapes": (shapes,)} if sizes else {})
