import pytest

from lowercheck.config.patterns import module_matches, op_matches


@pytest.mark.parametrize(
    "pattern",
    ["aten.sort.default", "aten.sort", "sort", "aten::sort", "torch.ops.aten.sort.default", "aten.*"],
)
def test_spellings_of_an_operator(pattern):
    assert op_matches(pattern, "aten.sort.default")


@pytest.mark.parametrize("pattern", ["aten.sort.stable", "aten.sor", "argsort", "aten", "default", "my.sort"])
def test_a_part_of_a_name_is_no_match(pattern):
    assert not op_matches(pattern, "aten.sort.default")


def test_a_module_covers_its_children_but_not_longer_names():
    modules = ["blocks", "blocks.1", "blocks.1.norm", "blocks.10", "x.blocks.1"]
    assert [module for module in modules if module_matches("blocks.1", module)] == [
        "blocks.1",
        "blocks.1.norm",
    ]
