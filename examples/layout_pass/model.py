import torch
from torch import nn


class Branches(nn.Module):
    """Two blocks that each convert their input back, as blocks written for another layout do."""

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        packed = image.to(memory_format=torch.channels_last)
        left = packed.to(memory_format=torch.contiguous_format)
        right = packed.to(memory_format=torch.contiguous_format)
        return left.sigmoid() * right + left
