import pytest

from lowercheck.explain.explanation import Explainer
from lowercheck.explain.terminal import render

MODEL = """
import torch
from torch import nn
from torch.nn import functional as F


class SecretNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.secret_table = nn.Embedding(20, 8)
        self.secret_conv = nn.Conv2d(4, 4, 1, bias=False)
        self.register_buffer("secret_count", torch.zeros(1))

    def forward(self, secret):
        x = secret
        {body}


def build():
    return {{"model": SecretNet(), "args": ({example},), "dynamic_shapes": {shapes}}}
"""


@pytest.fixture
def explainer(repo):
    """Registers a model whose forward is `body`, and lowers it."""

    def make(body, target, *, example="torch.rand(3, 8)", shapes=None, settings=""):
        body = "\n        ".join(body.splitlines())
        repo.write("secret_models.py", MODEL.format(body=body, example=example, shapes=shapes))
        entry = ["factory: secret_models.py:build", f"targets: [{target}]", *settings.splitlines()]
        repo.write("lowercheck.yaml", "models:\n  secret:\n" + "".join(f"    {line}\n" for line in entry))
        return Explainer(repo.engine, repo.plan, repo.plan.pairs)

    return make


@pytest.fixture
def shown():
    def text(explainer, all_passes=False):
        return render(explainer.explanations, config="lowercheck.yaml", color=False, all_passes=all_passes)

    return text
