"""Every format says what was proven, and shows a warning without failing."""

import pytest
from tests.report.rendered import Page, github
from tests.report.samples import report, result

from lowercheck.report.annotations import render_annotations
from lowercheck.report.html import render_html
from lowercheck.report.markdown import render_markdown
from lowercheck.report.terminal import render_text
from lowercheck.results import Fault, Numerics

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
