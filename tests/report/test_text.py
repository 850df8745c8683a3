from hypothesis import given
from tests.report.rendered import commands, seeded, texts

from lowercheck.policy.phrases import one_line
from lowercheck.report.text import without_commands


@seeded(300)
@given(texts, texts)
def test_no_command_survives(first, second):
    assert commands(without_commands(f"{one_line(first)}\n  {one_line(second)}")) == []
