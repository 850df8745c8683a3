import pytest
from tests.report.samples import crashed, result

from lowercheck.policy.findings import findings_of
from lowercheck.results import Crash, Fault, Numerics

WITH_TRACES = """These operators have mismatched dtypes:

Operator: aten.abs.default
stack trace: File "/somewhere/models.py", line 23, in forward
    return x.abs()
allocated at:
  File "/somewhere/worker.py", line 1, in main
    serve()
Make the dtypes the same."""


def crash(message, stage="lower", **fields):
    pair = crashed(error=Crash(stage=stage, type="ValueError", message=message), **fields)
    return findings_of(pair)[0]


def test_a_message_keeps_its_lines_without_the_stack_traces():
    finding = crash(WITH_TRACES)
    assert finding.why[0].text == "`ValueError`: These operators have mismatched dtypes:"
    assert finding.excerpt == ["Operator: aten.abs.default", "Make the dtypes the same."]


def test_a_long_message_shows_that_it_was_cut():
    assert crash("\n".join("abcdefg")).excerpt == ["b", "c", "d", "e", "…"]


def test_a_message_may_be_empty_or_only_a_trace():
    assert crash(" \n").why[0].text == "`ValueError`"
    assert 'File "a.py"' in crash('File "a.py", line 3').why[0].text


def test_explain_is_offered_only_where_it_can_help():
    assert crash("a").explainable and not crash("a", "export").explainable
    known = crash("a", known_failure="upstream")
    assert (known.level, known.explainable, dict(known.why)["known"]) == ("known", False, "upstream")


def mismatch(**fields):
    return dict(findings_of(result(numerics=Numerics(status="mismatch", **fields)))[0].why)


def test_a_mismatch_gives_the_output_and_the_error():
    sized = mismatch(output="buffer cache", error=1.2449, tolerance=0.08)
    assert sized["why"] == "buffer cache is off by up to 1.24, where 0.08 is allowed"
    assert mismatch(output="output 0", reason="output 0 has NaN")["why"] == "output 0 has NaN"


@pytest.mark.parametrize(
    ("fields", "begins"),
    [
        ({"pass_": "Fold"}, "in `Fold`"),
        ({"span": ["Fold", "TOSA serialisation"]}, "in one of `Fold` and TOSA serialisation"),
        ({"span": list("abcde")}, "in one of 5 passes, from `a` to `e`"),
        ({}, None),
    ],
)
def test_a_mismatch_says_where_it_begins(fields, begins):
    assert mismatch(**fields).get("begins") == begins


def test_a_failed_run_gives_the_runtimes_words_the_call_and_the_advice():
    fault = Fault(
        kind="abort",
        status="failed",
        title="it aborts",
        reason="0x12\nbad size",
        call="call 2",
        advice="cap it",
    )
    (finding,) = findings_of(result(numerics=Numerics(status="failed", faults=[fault])))
    assert (finding.level, finding.kind, finding.message) == ("error", "abort", "it aborts")
    assert dict(finding.why) == {"why": "0x12", "call": "call 2", "fix": "cap it"}
    assert finding.excerpt == ["bad size"]
