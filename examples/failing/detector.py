"""A detector whose last edit, keeping the best boxes, no longer fits on either accelerator."""

import torch
from torch import nn


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 8, 3, stride=2), nn.ReLU())
        self.scores = nn.Conv2d(8, 1, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        scores = self.scores(self.backbone(image)).flatten(1)
        best = scores.topk(5).values
        return best.sigmoid()


def build() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    return Detector(), (torch.randn(1, 3, 17, 17),)
