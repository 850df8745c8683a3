"""Pieces of a project's code."""

IMPORTS = "import torch, timm, torchvision\nfrom torch import nn\nfrom transformers import AutoModel\n"


def net(name="Net", layer="nn.Linear(4, 2)", parameters="", inputs="x", base="nn.Module"):
    return (
        f"class {name}({base}):\n"
        f"    def __init__(self, {parameters}):\n        super().__init__()\n        self.layer = {layer}\n"
        f"    def forward(self, {inputs}): ...\n"
    )
