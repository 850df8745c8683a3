"""A new user's first minutes, on a package that wraps a torchvision model and a Hugging Face one."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest
from tests.adopt import conftest

repo = conftest.repo

PACKAGE = {
    "src/shop/__init__.py": "",
    "src/shop/parts.py": """
        from torch import nn

        class Head(nn.Module):
            def __init__(self, width, classes):
                super().__init__()
                self.linear = nn.Linear(width, classes)

            def forward(self, features):
                return self.linear(features.mean((2, 3)))
    """,
    "src/shop/vision.py": """
        from torch import nn
        from torchvision.models import mobilenet_v2

        from .parts import Head

        class ProductClassifier(nn.Module):
            def __init__(self, classes=10):
                super().__init__()
                self.backbone = mobilenet_v2(width_mult=0.25).features[:3]
                self.head = Head(8, classes)

            def forward(self, image):
                return self.head(self.backbone(image))
    """,
    "src/shop/text.py": """
        import torch
        from transformers import DistilBertConfig, DistilBertModel

        class ReviewEncoder(torch.nn.Module):
            def __init__(self, layers):
                super().__init__()
                config = DistilBertConfig(n_layers=layers, dim=32, n_heads=2, hidden_dim=64, vocab_size=100)
                self.bert = DistilBertModel(config)

            def forward(self, input_ids, attention_mask):
                return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
    """,
}


@pytest.mark.skipif(
    not (find_spec("torchvision") and find_spec("transformers")), reason="needs both libraries"
)
@pytest.mark.slow
def test_init_and_one_edited_line_give_a_verdict(repo):
    pytest.importorskip("tosa_serializer")  # or init chooses Vulkan alone
    config = repo(PACKAGE) / "lowercheck.yaml"
    lowercheck = [sys.executable, "-m", "lowercheck"]
    subprocess.run([*lowercheck, "init"], check=True)
    config.write_text(config.read_text().replace("# kwargs: {layers: ...}", "kwargs: {layers: 1}"))

    done = subprocess.run([*lowercheck, "--format", "json"], capture_output=True, text=True)

    assert done.returncode in (0, 1), done.stderr
    results = {(one["model"], one["target"]): one for one in json.loads(done.stdout)["results"]}
    assert [one["error"] for one in results.values()] == [None] * 4
    assert results["product_classifier", "tosa-fp"]["status"] == "pass"
    [mean] = results["product_classifier", "vulkan"]["leftovers"]
    assert (mean["op"], mean["file"]) == ("aten.mean.dim", "src/shop/parts.py")
    assert results["review_encoder", "tosa-fp"]["partitions"] >= 1


def test_a_training_repo_gets_a_verdict_with_no_edit(repo):
    root = repo(
        {
            "nets/layers.py": "from torch import nn",
            "nets/digits.py": """
                from .layers import *

                class Digits(nn.Module):
                    def __init__(self, args, kernel):
                        super().__init__()
                        self.conv = nn.Conv2d(1, args.width, kernel)
                        self.linear = nn.Linear(args.width * 26 * 24, args.num_classes)

                    def forward(self, image):
                        return self.linear(self.conv(image).flatten(1))
            """,
            "train.py": """
                import argparse, torch
                from torchvision import datasets
                from nets.digits import Digits

                parser = argparse.ArgumentParser()
                parser.add_argument("--width", default=2)
                model = Digits(parser.parse_args(), (3, 5))
                torch.save(model, "trained.pt")
                data = datasets.MNIST("data")
            """,
            "trained.pt": "mine",
        }
    )
    lowercheck = [sys.executable, "-m", "lowercheck"]
    subprocess.run([*lowercheck, "init", "--target", "xnnpack"], check=True)
    done = subprocess.run([*lowercheck, "--format", "json"], capture_output=True, text=True)

    [result] = json.loads(done.stdout)["results"]
    assert (result["model"], result["error"], result["numerics"]["status"]) == ("digits", None, "match")
    assert (root / "trained.pt").read_text() == "mine"
