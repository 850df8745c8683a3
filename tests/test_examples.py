import importlib.util
import shutil
from pathlib import Path

import pytest

import lowercheck

ROOT = Path(__file__).parents[1]


def example(repo, name):
    shutil.copytree(
        ROOT / "examples" / name, repo.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
    )


@pytest.mark.every_release
def test_the_root_config_passes_and_shows_the_four_rewrites():
    report = lowercheck.check(ROOT, cache=False, all_passes=True)
    assert report.passed
    rewrites = {rewrite.name for result in report.results for rewrite in result.rewrites}
    assert {"select_as_symint", "DecomposeSelectPass", "ScalarsToAttributePass"} <= rewrites
    assert "MergeToDimPass" in [run.name for run in report.results[-1].passes]


def test_the_failing_example_fails_as_the_readme_shows(repo):
    example(repo, "failing")
    for result in repo.check().values():
        assert (result.status, result.leftovers[0].op) == ("fail", "aten.topk.default")
        assert f"detector.py:{result.leftovers[0].line}" in (ROOT / "README.md").read_text()


@pytest.mark.every_release
def test_the_vulkan_pattern_brings_an_operator_onto_the_gpu(repo):
    example(repo, "vulkan_pattern")
    result = repo.check_one()
    (pattern,) = [rewrite for rewrite in result.rewrites if rewrite.team]
    assert (pattern.name, pattern.kind, pattern.added) == (
        "inverse_root",
        "pattern",
        {"aten.rsqrt.default": 1},
    )
    assert (result.status, result.numerics.status) == ("pass", "match")
    repo.edit("lowercheck.yaml", "setup: [inverse_root.py]", "")
    assert [leftover.op for leftover in repo.check_one().leftovers] == ["aten.reciprocal.default"]


@pytest.mark.parametrize(
    ("returned", "removed"),
    [
        ("left.sigmoid() * right + left", 3),  # several users, and an operator with several inputs
        ("left.sigmoid(), packed.tanh()", 1),  # the first copy has another user
        ("left", 0),
        ("packed.to(torch.float16, memory_format=torch.contiguous_format).sigmoid()", 0),
    ],
)
def test_the_layout_pass(repo, returned, removed):
    example(repo, "layout_pass")
    repo.edit("model.py", "left.sigmoid() * right + left", returned)
    result = repo.check_one()
    assert (
        sum(count for rewrite in result.rewrites if rewrite.team for count in rewrite.removed.values())
        == removed
    )
    assert result.numerics.status == "match"


@pytest.mark.skipif(not importlib.util.find_spec("model_converter"), reason="needs executorch[vgf]")
def test_a_recipe_brings_another_backend():
    (result,) = lowercheck.check(ROOT / "examples/vgf", cache=False).results
    assert (result.status, [step.backend for step in result.steps]) == ("pass", ["VgfBackend"])
