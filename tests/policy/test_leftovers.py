from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import seeded
from tests.report.samples import leftover, only, report, result

from lowercheck.report.findings import report_findings
from lowercheck.results import Refusal


def test_knock_ons_and_quantise_nodes_fold_under_their_cause():
    finding = only(
        result(
            leftover("aten.arange.default"),
            leftover("aten.add.Tensor", count=3, line=50, role="knock-on", cause=0),
            leftover("quantize", count=2, role="quantize", cause=1),
        )
    )
    assert finding.title == "`aten.arange.default` stays on the CPU"
    assert dict(finding.details)["drags"] == "3 more with it: 3 `aten.add.Tensor`"
    assert dict(finding.details)["adds"] == "2 quantise or dequantise nodes around it"


def test_one_line_in_many_layers_is_one_finding():
    finding = only(result(*(leftover(module=f"layers.{number}") for number in range(12))))
    assert finding.title == "12 calls of `aten.sort.default` stay on the CPU"
    assert dict(finding.details)["module"] == "`layers.0`, `layers.1` and 10 more"


def test_several_operators_from_one_line_are_named():
    finding = only(result(leftover("a", count=2), leftover("b", library_file="lib.py", library_line=7)))
    assert finding.title == "3 operators stay on the CPU: 2 `a` and `b`"
    assert finding.details[1].text == "`b` in `head` at `lib.py:7`"


def test_what_an_accepted_operator_drags_along_still_fails():
    pair = result(leftover("a", accepted=True), leftover("b", role="knock-on", cause=0))
    failing, accepted = report_findings(report(pair))
    assert (failing.level, failing.title) == ("error", "`b` stays on the CPU because of the accepted `a`")
    assert accepted.level == "accepted"


@seeded(100)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 3), st.booleans(), st.booleans())))
def test_every_leftover_is_in_one_finding_of_its_own_level(rows):
    leftovers = [
        leftover(
            op, line=line, accepted=accepted, **({"role": "knock-on", "cause": 0} if at and drags else {})
        )
        for at, (op, line, accepted, drags) in enumerate(rows)
    ]
    findings = report_findings(report(result(*leftovers)))
    levels = sorted((id_, one.level) for one in findings for id_ in one.leftovers)
    assert levels == [(one.id, "accepted" if one.accepted else "error") for one in leftovers]


def test_kernels():
    assert "will not load" in dict(only(result(leftover(kernel="none"))).why)["kernel"]
    other = only(result(leftover(kernel="other", kernel_library="optimized")))
    assert "must link ExecuTorch's `optimized` kernels" in dict(other.why)["kernel"]
    taken = only(result(leftover(kernel="none", taken_by="xnnpack")))
    assert taken.title.endswith("falls back to `xnnpack`") and "kernel" not in dict(taken.why)


def test_a_refusal_fails():
    finding = only(result(status="fail", refused=[Refusal(op="a", reason="no int64")] * 2))
    assert finding.level == "error" and "holds 2 calls of `a`" in finding.title
