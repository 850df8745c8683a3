"""The facts that a comparison rests on, from real lowerings, and what the comparison then says."""

import msgspec
import pytest

from lowercheck.compare.effects import effects_of
from lowercheck.report.markdown import render_markdown
from lowercheck.report.rewrites import story

MODEL = """
import torch

class Norm(torch.nn.Module):
    def __init__(self, other):
        super().__init__()
        self.weight, self.other = torch.nn.Parameter(torch.rand(8) + 1), other

    def forward(self, x):
        if self.other:
            return self.weight * (x / torch.sqrt((x * x).mean(-1, keepdim=True) + 1e-6))
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

class Stack(torch.nn.Sequential):
    pass

def build():
    rows = torch.export.Dim("rows", min=2, max=16)
    model = Stack(*(Norm(at < 0) for at in range(4)))
    return {"model": model, "args": (torch.randn(4, 8),), "dynamic_shapes": ({0: rows},)}
"""
CONFIG = "targets: vulkan\nnumerics: false\nmodels:\n  m: {factory: 'model.py:build'}\n"


def changed(repo, old, new):
    repo.write("model.py", MODEL)
    before = repo.check_one(CONFIG)
    (repo.path / "base.json").write_bytes(msgspec.json.encode(repo.report))
    repo.edit("model.py", old, new)
    repo.check_one(base=str(repo.path / "base.json"))
    return before, *repo.report.comparison.changes


@pytest.mark.every_release
def test_lost_fusions_are_counted_and_placed(repo):
    before, change = changed(repo, "at < 0", "at < 2")
    if "rms_norm" not in {rewrite.name for rewrite in before.rewrites}:
        pytest.skip("this release has no such pattern")
    assert story(before) == "24 operators became 4: `rms_norm` fused 4 times"
    effect = next(one for one in effects_of(change) if "rms_norm" in one.text)
    assert (effect.trend, effect.text) == ("worse", "`rms_norm` fused 4 → 2 times; 2 no longer match")
    assert (effect.place.file, effect.place.line) == ("model.py", repo.line_of("model.py", "torch.sqrt"))
    assert "makes 1 pair worse" in render_markdown(repo.report).splitlines()[0]


def test_a_model_that_shrank_has_lost_no_fusion(repo):
    _, change = changed(repo, "range(4)", "range(2)")
    assert [(one.base, one.head, one.trend) for one in change.rewrites] == [(4, 2, "same")]
    assert change.trend != "worse"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("max=16", "max=8", "the inputs of `forward` shrank: `[2..16, 8]` → `[2..8, 8]`"),
        ("Stack", "Stub", "the model is `Stub`, where it was `Stack`"),
    ],
)
def test_a_check_that_the_code_narrows_needs_a_look(repo, old, new, said):
    _, change = changed(repo, old, new)
    assert (change.trend, change.narrowed) == ("look", [said])


def test_a_quantised_model_keeps_its_class_and_tells_of_its_batch_norms(repo):
    layers = "torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU()"
    repo.write("model.py", f"{MODEL}\ndef build():\n    return Stack({layers}), (torch.randn(1, 3, 8, 8),)\n")
    result = repo.check_one(CONFIG.replace("vulkan", "xnnpack\nquantize: true"))
    assert result.methods["forward"].model == "Stack"
    assert story(result).startswith("3 operators ")
    assert "1 `batch_norm` folded into the layer before" in story(result)


def test_a_leftover_shows_its_arguments(function):
    result = function("x.sum([0, 1])", "targets: vulkan\nnumerics: false", "torch.randn(2, 4, 8)")
    assert [one.arguments for one in result.leftovers] == ["dim=[0, 1], keepdim=False"]
