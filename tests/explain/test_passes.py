import pytest

from lowercheck.errors import LowercheckError
from lowercheck.explain import passes
from lowercheck.results import PassRun, Rewrite


def run(name, depth=0, seconds=0.01, changed=False):
    rewrite = Rewrite(name=name, removed={"aten.a": 1}) if changed else None
    return PassRun(name=name, stage="backend", depth=depth, seconds=seconds, changed=changed, rewrite=rewrite)


RUNS = [
    *(run(name) for name in "ABC"),
    run("Slow", seconds=1),
    *[run("pattern", 1, changed=True)] * 2,
    run("Fuse"),
    run("Inner", 1),
    run("Outer"),
]


def rows(fold):
    ((_, found),) = passes.stages(RUNS, fold=fold)
    return [(row.depth, row.name) for row in found]


def test_idle_passes_are_folded_unless_they_are_slow():
    assert rows(True) == [
        (0, "3 passes"),
        (0, "Slow"),
        (0, "Fuse"),
        (1, "pattern (2 times, each)"),
        (0, "Outer"),
    ]


def test_unfolded_every_run_follows_the_one_that_called_it():
    names = [name for _, name in rows(False)]
    assert names == ["A", "B", "C", "Slow", "Fuse", "pattern", "pattern", "Outer", "Inner"]


def test_a_pass_names_those_inside_it_that_changed_the_graph():
    assert passes.changers_inside(RUNS, "Fuse") == ["pattern"]
    assert passes.changers_inside(RUNS, "Outer") == []


def test_one_pass_in_depth(explainer, shown):
    found = explainer("return x[:, 1].sigmoid().tanh().exp().cos().sin()", "tosa-fp")
    listing = shown(found, all_passes=True)
    assert listing.count(" ms  ") == len(found.explanations[0].result.passes) > 100
    assert shown(found).count(" ms  ") < 40

    found.diff_pass("decomposeselect")
    assert shown(found).splitlines()[2:] == [
        "DecomposeSelectPass, change 1 of 1:",
        "  input: float32[3, 8] = input(0)",
        "- select_copy: float32[3] = aten.select_copy.int(input, 1, 1)",
        "- sigmoid: float32[3] = aten.sigmoid.default(select_copy)",
        "+ slice_copy: float32[3, 1] = aten.slice_copy.Tensor(input, 1, 1, 2)",
        "+ squeeze_copy: float32[3] = aten.squeeze_copy.dims(slice_copy, [1])",
        "+ sigmoid: float32[3] = aten.sigmoid.default(squeeze_copy)",
        "  tanh: float32[3] = aten.tanh.default(sigmoid)",
        "  exp: float32[3] = aten.exp.default(tanh)",
    ]
    found.diff_pass("DecomposeLinearPass")
    assert "it changed nothing in" in shown(found)
    with pytest.raises(LowercheckError, match="did you mean 'DecomposeSelectPass'"):
        found.diff_pass("DecomposeSelctPass")
