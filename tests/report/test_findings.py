import re
import shlex

import pytest
from tests.report.rendered import Page, github
from tests.report.samples import compared, leftover, only, report, result

from lowercheck.report.annotations import render_annotations
from lowercheck.report.findings import LEVELS, report_findings
from lowercheck.report.html import render_html
from lowercheck.report.markdown import render_markdown
from lowercheck.report.terminal import render_text
from lowercheck.results import SERIOUS, Change, Detail, Finding, Located


def test_targets_share_a_finding_and_keep_their_own_reasons():
    finding = only(result(leftover()), result(leftover(reason="int64"), target="tosa-fp"))
    assert [text for _, text in finding.why] == [
        "on `vulkan`: no operator implementation",
        "on `tosa-fp`: int64",
    ]
    assert finding.command("lowercheck.yaml") == "lowercheck explain detector"


def test_new_findings_come_first():
    pair = result(leftover("old"), leftover("new", line=50))
    change = Change(model="detector", target="vulkan", new_leftovers=pair.leftovers[1:])
    findings = report_findings(compared(pair, changes=[change]))
    assert [(one.place.op, one.new) for one in findings] == [("new", True), ("old", False)]


def test_the_command_survives_a_shell():
    command = only(result(leftover(), model="-a b;$c")).command("my app/lowercheck.yaml")
    options = ["--target", "vulkan", "--config", "my app/lowercheck.yaml"]
    assert shlex.split(command) == ["lowercheck", "explain", *options, "--", "-a b;$c"]


FORMATS = {
    "text": lambda one: render_text(one, verbose=True),
    "markdown": lambda one: github(render_markdown(one)).text,
    "html": lambda one: Page(render_html(one)).text,
    "annotations": render_annotations,
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("level", SERIOUS)
def test_a_kind_that_no_renderer_knows_is_shown_in_full(format, level):
    finding = Finding(
        level=level,
        kind="heat",
        message="it runs hot",
        place=Located(file="oven.py", line=7),
        why=[Detail("sensor", "first line"), Detail("limit", "eighty degrees")],
        excerpt=["second line"],
        details=[Detail("cooling", "add a fan")],
        explainable=True,
    )
    text = FORMATS[format](report(result(status="fail", findings=[finding])))
    assert "it runs hot" in text and "oven.py" in text
    assert re.search(
        "(?s)sensor.*first line.*second line.*limit.*eighty.*cooling.*fan.*explain detector", text
    )


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
@pytest.mark.parametrize("level", LEVELS)
def test_a_finding_needs_only_its_message(format, level):
    finding = Finding(level=level, kind="heat", message="it runs hot")
    assert "it runs hot" in FORMATS[format](report(result(findings=[finding])))


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_with_no_config_is_explained_by_its_command(format):
    text = FORMATS[format](report(result(leftover()), command="python export.py"))
    assert "lowercheck explain --command 'python export.py' --target vulkan" in text
