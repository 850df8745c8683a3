import re
from pathlib import Path

import pytest
from hypothesis import given
from tests.report.rendered import AWKWARD, commands, github, seeded, texts
from tests.report.samples import (
    RMS_NORM,
    SCALARS,
    SELECT,
    compared,
    crashed,
    everything,
    leftover,
    report,
    result,
)

from lowercheck.errors import ConfigError
from lowercheck.report.links import Links
from lowercheck.report.markdown import TEMPLATE_LIMIT, render_markdown
from lowercheck.results import Change, Crash, Delta, Finding, Numerics, Rewrite

ROOT = Path(__file__).parents[2]
BLOB = "https://git.example.invalid/team/repo/blob/main"
LINKS = Links(BLOB, "https://git.example.invalid/team/repo/actions/runs/1")
OUR_TAGS = {
    *("h3", "h4", "p", "strong", "em", "code", "pre", "a", "br", "sub", "ul", "li", "details", "summary"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}
EXTENDS = '{% extends "comment.md.j2" %}\n'


def assert_inert(text):
    comment = render_markdown(everything(text), links=LINKS)
    page, benign = github(comment), github(render_markdown(everything("word"), links=LINKS))
    assert page.live == [] and commands(comment) == []
    assert set(page.tags) <= OUR_TAGS and page.open == []
    for tag in ("h3", "h4", "details", "table"):
        assert page.tags.count(tag) == benign.tags.count(tag)
    assert all(link.startswith(BLOB + "/") or link == LINKS.run_url for link in page.links)


@pytest.mark.parametrize("text", AWKWARD)
def test_text_from_a_model_stays_text(text):
    assert_inert(text)


@seeded(60)
@given(texts)
def test_mixtures_of_such_text_stay_text(text):
    assert_inert(text)


def test_the_parts_come_in_order():
    failing = result(leftover(), rewrites=[SCALARS, SELECT, RMS_NORM], partitions=2)
    change = Change(
        model="detector",
        target="vulkan",
        base_status="pass",
        head_status="fail",
        new_leftovers=failing.leftovers,
        deltas={"partitions": Delta(base=1, head=2), "sram_bytes": Delta(base=1000, head=3000)},
    )
    text = github(render_markdown(compared(failing, changes=[change]))).text
    parts = [
        "1 of 1 pair failed",
        "This change makes 1 pair worse.",
        "newly left over: aten.sort.default at models/detector.py:41 · 1 → 2 partitions",
        "estimated SRAM: 1.0 kB → 3.0 kB (+200%)",
        "1 leftover · worse",
        "New. detector on vulkan: aten.sort.default stays on the CPU",
        "scores = torch.sort(x).values",
        "why: no operator implementation",
        "lowercheck explain detector --target vulkan",
        "rms_norm (fusion)",
        "DecomposeSelectPass (decomposition)",
        "ScalarsToAttributePass (housekeeping): 2 constants added",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


def test_a_clean_run_is_a_verdict_and_a_table_with_the_rest_folded():
    comment = render_markdown(report(result(rewrites=[RMS_NORM])))
    visible = github(comment.partition("<details>")[0]).text
    assert (
        " ".join(visible.split()) == "✅ lowercheck: 1 pair passed (1 ran) Model vulkan detector ✅ passran"
        " What lowering did detector on vulkan: rms_norm fused once"
    )


def test_a_wide_table_still_qualifies_its_ticks():
    pairs = [result(target=target, partitions=2, numerics=Numerics(status="partial")) for target in "abcd"]
    row = next(line for line in render_markdown(report(*pairs)).splitlines() if "✅&nbsp;pass" in line)
    assert row.count("partly checked") == 4 and "partitions" not in row


def test_a_run_that_checked_nothing_has_no_tick():
    assert render_markdown(report()).startswith("### ❌ lowercheck: nothing was checked")


def test_routine_steps_are_only_named():
    routine = [Rewrite(name=name, stage="emit", added={"alloc": 1}) for name in ("First", "Second")]
    comment = render_markdown(report(result(rewrites=[*routine, SELECT])))
    assert "- Routine steps: `First`, `Second`\n" in comment and "alloc" not in comment


@pytest.mark.parametrize(
    ("config", "file", "links"),
    [
        ("lowercheck.yaml", "models/my net (v2).py", [f"{BLOB}/models/my%20net%20%28v2%29.py#L41"]),
        ("apps/a/lowercheck.yaml", "../shared.py", [f"{BLOB}/apps/shared.py#L41"]),
        ("lowercheck.yaml", "../../other/repo/x.py", []),
        ("lowercheck.yaml", "/usr/lib/x.py", []),
    ],
)
def test_a_finding_links_to_its_line_if_that_is_in_the_repository(config, file, links):
    comment = render_markdown(report(result(leftover(file=file)), config=config), links=Links(BLOB))
    assert github(comment).links == links


def test_a_crash_keeps_its_lines_but_not_its_log():
    error = Crash(stage="lower", type="ValueError", message="first\nsecond\n  third", log="cache/1.log")
    comment = render_markdown(report(crashed(error=error)))
    assert "ValueError: first\nsecond\n  third" in github(comment).text and "1.log" not in comment


def test_what_a_pass_rests_on_is_never_folded():
    comment = render_markdown(
        report(
            crashed(status="pass", known_failure="an upstream bug"),
            result(numerics=Numerics(reason="the reference model timed out")),
            result(model="b", findings=[Finding(level="note", kind="idle-pass", message="Fold did nothing")]),
        )
    )
    visible = github(comment.partition("<details>")[0]).text
    for part in (
        "with 1 known failure",
        "an upstream bug",
        "model timed out",
        "b on vulkan: Fold did nothing",
    ):
        assert part in visible


@pytest.fixture
def with_template(tmp_path):
    def render(source, shown=None, **options):
        path = tmp_path / "team.md.j2"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return render_markdown(shown or report(result(leftover())), template=path, **options)

    return render


BLOCKS = re.findall(r"{% block (\w+)", (ROOT / "templates/comment.md.j2").read_text(encoding="utf-8"))
MANUAL = ROOT / "docs/reports.md"


@pytest.mark.parametrize("block", BLOCKS)
def test_each_block_can_be_extended_and_is_documented(with_template, block):
    shown = everything("word")
    comment = with_template(
        EXTENDS + "{% block NAME %}{{ super() }}OURS{% endblock %}".replace("NAME", block), shown
    )
    assert "OURS" in comment and comment.replace("OURS", "").split() == render_markdown(shown).split()
    assert f"`{block}`" in MANUAL.read_text(encoding="utf-8")


def test_the_manuals_example_works_as_windows_saves_it(with_template):
    example = re.search(r"(?s)```jinja\n(.*?)```", MANUAL.read_text(encoding="utf-8"))[1]
    comment = with_template(example)
    assert "aten.sort.default" in comment and "lowering guide" in comment
    assert with_template("\ufeff" + example.replace("\n", "\r\n")) == comment


def test_a_template_prints_model_text_as_text(with_template):
    source = EXTENDS + "{% block finding %}{{ finding.model }} {{ finding.place.code }}{% endblock %}"
    page = github(with_template(source, report(result(leftover(code="<b>#12</b>"), model="@octocat"))))
    assert "@octocat <b>#12</b>" in page.text and page.live == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{{ report.__class__.__mro__ }}", "SecurityError"),
        ("{{ counted.__globals__ }}", "SecurityError"),
        ("{{ '{0.__class__}'.format(report) }}", "SecurityError"),
        ("{{ report.results.clear() }}", "SecurityError"),
        ("{% for n in range(10 ** 9) %}{% endfor %}", "Range too big"),
        ("{% include 'team.md.j2' %}", 'only "comment.md.j2" can be extended'),
        ("{{ verdcit }}", "'verdcit' is undefined"),
        ("{% iff verdict %}", "unknown tag 'iff'"),
    ],
)
def test_a_fault_in_a_template_names_its_line(with_template, line, cause):
    with pytest.raises(ConfigError, match=rf"team\.md\.j2:3: .*{re.escape(cause)}"):
        with_template(EXTENDS + "{% block footer %}\n" + line + "\n{% endblock %}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a".encode("utf-16"), "UTF-8"), (b"a" * (TEMPLATE_LIMIT + 1), "at most 100,000")],
    ids=["utf-16", "long"],
)
def test_an_unreadable_template_is_refused(with_template, content, cause):
    with pytest.raises(ConfigError, match=cause):
        with_template(content)


def test_a_template_that_never_ends_is_cut(with_template):
    loops = "{% for a in range(99999) %}{% for b in range(99999) %}line\n{% endfor %}{% endfor %}"
    comment = with_template(loops, limit=1000)
    assert len(comment) <= 1000 and comment.endswith("line\n\n*The rest did not fit.*\n")
