from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import github, seeded, texts
from tests.report.samples import compared, everything, large, leftover, result

from lowercheck.report.markdown import COMMENT_LIMIT, render_markdown
from lowercheck.results import Change


def findings_in(text):
    return text.count("stays on the CPU")


@seeded(40)
@given(texts, st.sampled_from([1, 400]), st.integers(0, 12_000))
def test_any_limit_is_kept_and_a_cut_leaves_nothing_live(text, repeats, limit):
    comment = render_markdown(everything(text * repeats), limit=limit)
    assert len(comment.encode(errors="replace")) <= limit
    page = github(comment)
    assert page.live == [] and page.links == []


@seeded(30)
@given(st.integers(1, 12), st.integers(1, 6), st.integers(1000, 20_000))
def test_every_finding_is_shown_or_counted_and_detail_goes_first(models, findings, limit):
    report = large(models, findings)
    comment = render_markdown(report, limit=limit)
    assert f"{models} of {models} pair" in comment.splitlines()[0]
    assert ("Shortened to fit" in comment) == (comment != render_markdown(report, limit=10**6))
    if missing := models * findings - findings_in(comment):
        assert f"*{missing} more finding" in comment
        assert "Rewrites" not in comment and "tensors" not in comment
    assert findings_in(comment) == comment.count("no operator implementation") > 0


def test_rewrites_go_before_a_finding_loses_its_detail():
    report = large(20, 1)
    comment = render_markdown(report, limit=len(render_markdown(report).encode()) - 1)
    assert "pass by pass" not in comment and comment.count("**tensors:**") == 20


def test_two_hundred_models_fill_the_limit_with_findings():
    comment = render_markdown(large(200, 5))
    assert COMMENT_LIMIT - 300 < len(comment.encode()) <= COMMENT_LIMIT < 65_536
    assert findings_in(comment) > 400 and github(comment).open == []


def test_what_the_change_broke_keeps_its_place():
    old, broken = large(60, 3).results, result(leftover("aten.topk.default"), model="broken")
    change = Change(model="broken", target="vulkan", new_leftovers=broken.leftovers)
    comment = render_markdown(compared(*old, broken, changes=[change]), limit=3000)
    assert "| `broken` |" in comment and "**New.** `broken`" in comment


def test_a_long_list_of_acceptances_does_not_crowd_out_the_findings():
    change = Change(model="detector", target="vulkan", newly_accepted=[f"entry {n}" for n in range(5000)])
    comment = render_markdown(compared(result(leftover()), changes=[change]))
    assert findings_in(comment) == 1 and "4,950 more effects did not fit" in comment


def test_long_notes_give_way_to_the_findings():
    report = large(1, 2)
    report.notes = ["word " * 200] * 10
    comment = render_markdown(report, limit=2000)
    assert findings_in(comment) == 2 and "10 more notes did not fit" in comment
