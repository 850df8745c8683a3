import pytest
from tests.report.rendered import Page, github
from tests.report.samples import crashed, report, result

from lowercheck.report.annotations import render_annotations
from lowercheck.report.html import render_html
from lowercheck.report.markdown import render_markdown
from lowercheck.report.summary import figures, measurements, unchecked, verdict
from lowercheck.report.terminal import render_text
from lowercheck.results import Fault, Numerics, Shard

STOPPED = "after FuseClampPass, et_vk.conv.default cannot run on the CPU (RuntimeError: overflow)"


@pytest.mark.parametrize(
    ("numerics", "sentence"),
    [
        (Numerics(reason="it timed out"), "numbers of `detector/vulkan`: it timed out"),
        (Numerics(), "numbers of `detector/vulkan`: no reason was recorded"),
        (
            Numerics(status="partial", evidence="ran", reason="x is random"),
            "some numbers of `detector/vulkan`: x is random",
        ),
        (
            Numerics(status="match", evidence="graph"),
            "a real run of `detector/vulkan`: only the rewritten graph was compared with the model",
        ),
    ],
)
def test_numbers_that_were_not_checked(numerics, sentence):
    assert unchecked(report(result(numerics=numerics), result(model="fine"))) == [sentence]


def test_the_whole_reason_is_among_the_measurements():
    assert STOPPED in "".join(measurements(result(numerics=Numerics(status="partial", reason=STOPPED))))


def test_pairs_that_were_left_out_come_first_and_one_reason_is_given_once():
    assert unchecked(report(crashed(model="a"), crashed(model="b"), not_checked=["c/vulkan"])) == [
        "1 registered pair that this run left out: `c/vulkan`",
        "numbers of `a/vulkan` and `b/vulkan`: the model did not lower",
    ]


def test_a_shard_does_not_speak_for_the_run():
    assert (
        verdict(report(result(), shard=Shard(index=2, count=3, plan=""))) == "1 pair passed, in shard 2 of 3"
    )


def test_only_all_is_a_hundred_percent():
    assert figures(result(delegated_ops=1999, total_ops=2000)).delegated == "99% of 2,000"


MIXED = report(
    *(
        result(
            target=target, numerics=Numerics(status="match", evidence=evidence, checked_through="LastPass")
        )
        for target, evidence in (("vulkan", "graph"), ("tosa", "simulated"), ("xnnpack", "ran"))
    )
)


def test_a_graph_does_not_read_as_a_match_beside_a_run():
    rows = [" ".join(line.split()) for line in render_text(MIXED).splitlines()[1:4]]
    for row, cells in zip(rows, ("not run graph", "match simulated", "match ran"), strict=True):
        assert cells in row
    assert "LastPass" not in render_text(MIXED, verbose=True) + render_markdown(MIXED) + render_html(MIXED)


@pytest.mark.parametrize(
    "text", [github(render_markdown(MIXED)).text, Page(render_html(MIXED)).text], ids=["md", "html"]
)
def test_the_headline_and_the_grid_give_the_evidence(text):
    rest = text.partition("3 pairs passed (1 ran, 1 simulated, 1 graph only)")[2]
    assert rest.index("graph only") < rest.index("simulated") < rest.index("passran")


def test_a_warning_stands_out_and_fails_nothing():
    warning = Fault(kind="shader", title="this aborts on 1.4.1")
    warned = report(result(numerics=Numerics(status="match", evidence="graph", warnings=[warning])))
    assert warned.passed and render_text(warned).startswith("warning: detector on vulkan: this aborts")
    visible = github(render_markdown(warned).partition("<details>")[0]).text
    for part in (
        "1 pair passed, with 1 warning",
        "⚠️\xa0pass, 1 warning",
        "Warning. detector on vulkan: this aborts",
    ):
        assert part in visible
    assert render_annotations(warned).startswith("::warning ")
