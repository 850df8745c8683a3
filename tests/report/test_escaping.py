import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tests.report.rendered import AWKWARD, github, seeded, texts

from lowercheck.policy.phrases import one_line
from lowercheck.report.escaping import code, code_block, in_cell, prose
from lowercheck.report.text import plain


def squeezed(text):
    return "".join(text.split())


@seeded(300)
@given(texts)
def test_code_shows_its_text_and_does_nothing_else(text):
    page = github("a " + code(text))
    assert set(page.tags) <= {"p", "code"} and page.prose.strip() == "a"
    assert page.text[1:].strip() == one_line(text, 300).strip()


@seeded(600)
@given(texts, st.sampled_from(["", "- ", "### ", "**why:** "]))
@example("` `1. a", "- ")
@example("123456e+5", "")
def test_prose_shows_its_text_and_does_nothing_else(text, before):
    page, empty = github(before + prose(text)), github(before + "a")
    assert [tag for tag in page.tags if tag not in ("code", "p")] == [tag for tag in empty.tags if tag != "p"]
    assert page.live == []
    assert squeezed(page.text).removeprefix("why:" if "why" in before else "") == squeezed(
        plain(one_line(text))
    )


@seeded(200)
@given(st.lists(texts, min_size=1, max_size=3))
def test_a_code_block_cannot_be_closed_from_inside(lines):
    page = github(code_block(lines) + "\n\nafter")
    assert page.tags == ["pre", "code", "p"] and page.prose.strip() == "after"


@seeded(300)
@given(texts, st.sampled_from([code, prose]))
def test_a_cell_stays_one_cell(text, escape):
    page = github(f"| a | b |\n|--|--|\n| {in_cell(escape(text))} | last |")
    assert page.tags.count("td") == 2 and page.prose.split()[-1] == "last" and page.live == []


def test_ordinary_words_stay_prose():
    sentence = "The pass doesn't support 1,024 inputs (12.5%), so 1 → 2."
    assert prose(sentence) == sentence
    assert prose("call `topk` on aten.sort.default.") == "call `topk` on `aten.sort.default`."


@pytest.mark.parametrize("text", AWKWARD[:9])
def test_the_check_for_live_text_is_not_blind(text):
    assert github(text).live
