import torch
from torch import nn


class Whitening(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * (x.abs() + 1).sqrt().reciprocal()
