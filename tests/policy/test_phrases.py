from hypothesis import given
from tests.report.rendered import seeded, texts

from lowercheck.policy.phrases import listed, one_line, size, tally


@seeded(200)
@given(texts)
def test_one_line_is_printable(text):
    assert one_line(text).isprintable()


def test_invisible_characters_are_spelt_out_and_long_text_is_cut():
    assert one_line("a\x1b[2J\u202e\nb") == "a\\x1b[2J\\u202e b"
    assert one_line("a" * 100, 5) == "aaaa…"


def test_lists():
    assert listed("aab") == "a and b"
    assert listed("abcdef") == "a, b, c and 3 more"
    assert tally({"a": 1, "b": 1200, "c": 1, "d": 1}, 3) == "1,200 `b`, `a` and 2 other kinds"


def test_sizes():
    assert [size(count) for count in (0, 999, 12_345, 3 * 10**9)] == ["0 B", "999 B", "12.3 kB", "3.0 GB"]
