"""Small models of the kinds that ship to phones and microcontrollers. The weights are random."""

import torch
from torch import nn


class KeywordSpotter(nn.Module):
    """Scores a few words from the first channel of a stereo spectrogram."""

    def __init__(self, words: int = 4) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
        self.head = nn.Linear(8 * 7 * 3, words)

    def forward(self, spectrogram: torch.Tensor) -> torch.Tensor:
        left = spectrogram[:, 0] * 0.25 + 0.5
        return self.head(self.features(left.unsqueeze(1)))


class DecoderStep(nn.Module):
    """Adds position embeddings, from a position that arrives as a tensor, and normalises."""

    def __init__(self, width: int = 16, length: int = 32) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.randn(length, width))
        self.scale = nn.Parameter(torch.ones(width))
        self.project = nn.Linear(width, width)

    def forward(self, tokens: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        start = position[0].item()
        torch._check(start >= 0)
        torch._check(start <= len(self.positions) - len(tokens))
        hidden = tokens + self.positions.narrow(0, start, len(tokens))
        normal = hidden * torch.rsqrt((hidden * hidden).mean(-1, keepdim=True) + 1e-6)
        return self.project(normal * self.scale)


def keyword_spotter() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    return KeywordSpotter(), (torch.randn(1, 2, 16, 8),)


def decoder_step() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    return DecoderStep(), (torch.randn(4, 16), torch.tensor([2]))


def denoiser() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 3, 3, padding=1))
    return model, (torch.randn(1, 3, 16, 16),)
