from tests.report.samples import RMS_NORM, SCALARS, SELECT, result

from lowercheck.report.rewrites import digest, effect, ranked, story
from lowercheck.results import Method, Rewrite, Site

REMOVES = {"removed": {"a": 1}}
REPLACES = REMOVES | {"added": {"b": 1}}
ROUTINE = Rewrite(name="run_decompositions", stage="edge", **REPLACES)


def test_the_teams_own_lead_and_routine_steps_come_last():
    ours, fusion = Rewrite(name="Ours", team=True), Rewrite(name="FuseClampPass", **REPLACES)
    wanted = [ours, RMS_NORM, fusion, SELECT, SCALARS, ROUTINE]
    assert ranked(reversed(wanted)) == wanted


def test_a_digest_names_no_housekeeping():
    assert digest([ROUTINE, SCALARS, SELECT]) == "`DecomposeSelectPass` and 2 more"
    assert digest([ROUTINE, SCALARS]) == "2 housekeeping"
    assert digest([]) == ""


def test_effects():
    assert effect(SELECT) == "`aten.select_copy.int` → `aten.slice_copy.Tensor` and `aten.squeeze_copy.dims`"
    assert (
        effect(Rewrite(name="a", **REMOVES, changed={"dtypes": 2}))
        == "removes `a`; dtypes changed in 2 nodes"
    )


def test_a_story_counts_operators_and_leads_with_the_fusions():
    folded = Rewrite(
        name="FuseBatchNormPass", removed={"aten._native_batch_norm_legit_no_training.default": 20}
    )
    pair = result(
        rewrites=[ROUTINE, SELECT, RMS_NORM, folded],
        methods={"forward": Method(operators=120)},
        final_ops=[Site(op="a", count=64)],
    )
    assert story(pair) == (
        "120 operators became 64: 20 `batch_norm` folded into the layer before; `rms_norm` fused once; "
        "1 `select` split into `slice` and `squeeze`"
    )
