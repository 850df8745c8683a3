"""`released/results.json` is a real `--base` run, saved by the first release."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from tests.report.rendered import Page, github

from lowercheck.compare.pairs import compare
from lowercheck.compare.saved import read_report
from lowercheck.policy.findings import status_of
from lowercheck.report.document import render_json
from lowercheck.report.html import render_html
from lowercheck.report.markdown import render_markdown
from lowercheck.report.terminal import render_text

FILE = Path(__file__).parent / "released/results.json"


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_value_and_verdict_is_kept():
    report = read_report(FILE)
    assert holds(json.loads(render_json(report)), json.loads(FILE.read_bytes()))
    assert [status_of(one) for one in report.results] == [one.status for one in report.results]


@pytest.mark.parametrize(
    "render",
    [render_text, lambda one: github(render_markdown(one)).text, lambda one: Page(render_html(one)).text],
)
def test_every_finding_is_shown_and_no_evidence_is_claimed(render):
    text = render(read_report(FILE))
    for part in ("aten.topk.default", "off by up to 1.09", "approximates the gate", "max_size", "on a value"):
        assert part in text
    assert "unknown" in text or "evidence not recorded" in text
    assert not {"ran", "simulated", "graph only"} & set(text.replace("(", " ").replace(")", " ").split())


def test_a_copy_of_its_template_still_renders():
    text = render_markdown(read_report(FILE), template=FILE.with_name("comment.md.j2"))
    assert "#### What this change did" in text
    assert "aten.topk.default" in github(text).text


def test_as_a_base_it_makes_evidence_neither_better_nor_worse():
    base = read_report(FILE)
    ran = [
        one if one.error else replace(one, numerics=replace(one.numerics, evidence="ran"))
        for one in base.results
    ]
    names = [f"{one.model}/{one.target}" for one in ran]
    assert compare(base, replace(base, results=ran), label="", source="saved", registered=names).changes == []
