"""Importing a big library ahead of a model never changes the model."""

import pytest

MODEL = """
import settings, torch, {library}

class Model(torch.nn.Module):
    def forward(self, x):
        return x.topk(2).values if {condition} else x.tanh()

def build():
    return Model(), (torch.ones(8),)
"""


@pytest.mark.parametrize(
    ("settings", "library", "condition"),
    [
        (
            "import os; os.environ['HF_HUB_ETAG_TIMEOUT'] = '77'",
            "transformers, huggingface_hub.constants",
            "huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT == 77",
        ),
        ("import sys; sys.path.insert(0, 'vendor')", "torchvision", "hasattr(torchvision, 'OURS')"),
    ],
)
def test_what_a_model_sets_up_before_an_import_counts(repo, settings, library, condition):
    repo.write("settings.py", settings)
    repo.write("vendor/torchvision.py", "OURS = True")
    repo.write("model.py", MODEL.format(library=library, condition=condition))
    results = repo.check("targets: [vulkan, tosa-fp]\nmodels: {m: {factory: 'model.py:build'}}")
    assert [[one.op for one in result.leftovers] for result in results.values()] == [
        ["aten.topk.default"]
    ] * 2
