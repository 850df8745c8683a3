import pytest
from tests.policy.builders import fact

from lowercheck.compare.effects import effects_of
from lowercheck.compare.rewrite_diff import rewrite_changes
from lowercheck.results import Change, Rewrite, Site


def norms(fused, unfused, line=7):
    fusion = Rewrite(
        name="rms_norm", kind="pattern", removed={"mul": 2 * fused, "mean": fused}, added={"rms": fused}
    )
    sites = [
        Site(op="mean", file="model.py", line=line + 20, code="pool(x)"),
        Site(op="rms", count=fused),
        *(
            Site(op=op, count=each * unfused, file="model.py", line=line, code="norm(x)")
            for op, each in (("mul", 2), ("mean", 1))
        ),
    ]
    return fact(rewrites=[fusion] if fused else [], final_ops=[site for site in sites if site.count])


@pytest.mark.parametrize(
    ("base", "head", "trend"),
    [
        ((8, 0), (4, 4), "worse"),
        ((8, 0), (0, 8), "worse"),
        ((4, 4), (8, 0), "better"),
        ((8, 0), (4, 0), "same"),
        ((4, 0), (8, 0), "same"),
    ],
)
def test_only_a_fusion_whose_operators_remain_is_lost(base, head, trend):
    (change,) = rewrite_changes(norms(*base), norms(*head))
    assert (change.base, change.head, change.trend) == (base[0], head[0], trend)


def test_the_line_that_no_longer_matches_is_named_although_the_others_moved():
    found = list(rewrite_changes(norms(8, 0, line=5), norms(4, 4)))
    (effect,) = effects_of(Change(model="m", target="t", rewrites=found))
    assert (effect.text, effect.place.line) == ("`rms_norm` fused 8 → 4 times; 4 no longer match", 7)
