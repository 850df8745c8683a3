import pytest
from tests.report.samples import RMS_NORM, SCALARS, compared, leftover, result

from lowercheck.report.changes import basis, overall, pair_changes
from lowercheck.results import Change, Delta


def changed(**fields):
    change = Change(model="detector", target="vulkan", **fields)
    return compared(result(rewrites=[RMS_NORM, SCALARS]), changes=[change])


@pytest.mark.parametrize(
    ("fields", "trend"),
    [
        ({"new_leftovers": [leftover()], "fixed_leftovers": [leftover("a")]}, "worse"),
        ({"fixed_leftovers": [leftover()]}, "better"),
        ({"base_status": "fail", "head_status": "pass", "newly_accepted": ["a"]}, "look"),
        ({"base_status": "fail", "head_status": "error"}, "worse"),
        ({"base_status": "error", "head_status": "fail", "new_leftovers": [leftover()]}, "better"),
        ({"base_numerics": "mismatch", "head_numerics": "skipped"}, "look"),
        ({"base_numerics": "match", "head_numerics": "partial"}, "look"),
        ({"base_numerics": "partial", "head_numerics": "mismatch"}, "worse"),
        ({"deltas": {"partitions": Delta(base=1, head=2)}}, "worse"),
        ({"deltas": {"partitions": Delta(base=1, head=0)}}, "worse"),
        ({"deltas": {"partitions": Delta(base=0, head=1)}}, "better"),
        ({"deltas": {"pte_bytes": Delta(base=1, head=2)}}, "same"),
        ({"deltas": {"pte_bytes": Delta(base=10**6, head=1_020_000)}}, "same"),
        ({"deltas": {"pte_bytes": Delta(base=10**6, head=1_020_001)}}, "worse"),
        ({"deltas": {"cycles": Delta(base=200, head=100)}}, "better"),
        ({"deltas": {"cycles": Delta(base=200, head=100)}, "narrowed": ["a"]}, "look"),
        ({"base_evidence": "ran", "head_evidence": "graph"}, "worse"),
        ({"base_status": "fail", "head_status": "fail", "new_findings": {"abort": "run failed"}}, "worse"),
        ({"kind": "dropped", "base_status": "fail"}, "look"),
        ({"kind": "added", "head_status": "fail"}, "worse"),
        ({"kind": "added", "head_status": "pass"}, "same"),
    ],
)
def test_trends(fields, trend):
    assert [change.trend for change in pair_changes(changed(**fields))] == [trend]


def test_housekeeping_that_starts_or_stops_is_left_out():
    report = changed(
        rewrites_started=[SCALARS.name, RMS_NORM.name],
        rewrites_stopped=["run_decompositions", "ToOutVarPass", "RemoveOurDropout"],
    )
    assert [effect.text for effect in pair_changes(report)[0].effects] == [
        "rewrites that stopped: `RemoveOurDropout`",
        "rewrites that started: `rms_norm`",
    ]


def test_pass_names_give_way_to_an_effect_that_matters():
    report = changed(rewrites_started=[RMS_NORM.name], deltas={"cycles": Delta(base=100, head=200)})
    assert [one.text for one in pair_changes(report)[0].effects] == ["estimated cycles: 100 → 200 (+100%)"]


def test_only_no_change_at_all_is_called_no_effect():
    report = changed(rewrites_started=[SCALARS.name])
    assert pair_changes(report) == [] and overall(report, []) == "this change makes nothing worse"
    assert overall(compared(result()), []) == "this change does not affect lowering"


def test_a_base_that_could_not_be_used_gives_no_judgement():
    report = compared(result(), problem="it has no config")
    assert overall(report, []) is None
    assert basis(report, report.comparison) == "not compared with `ab12ab12ab`: it has no config"


def test_an_upgrade_is_named():
    report = compared(result(), source="saved", base_versions={"executorch": "1.5.1"})
    assert basis(report, report.comparison).endswith("`executorch 1.5.1 → 1.6.0`")
