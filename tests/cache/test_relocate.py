import pytest

from lowercheck.cache.relocate import relocate
from lowercheck.results import Fault, Leftover, Result


@pytest.mark.parametrize(
    ("after", "line"),
    [([7, 7, 9], 7), ([7, 8, 9], None), ([7, 7, 7], None)],
    ids=["moved", "split", "joined"],
)
def test_a_finding_follows_its_line_only_while_that_is_one_line(after, line):
    result = Result(model="m", target="t", leftovers=[Leftover(op="op", file="m.py", line=1)])
    moved = relocate(result, [("m.py", n) for n in (1, 1, 2)], [("m.py", n) for n in after], ["m.py"])
    assert (result.leftovers[0].line if moved else None) == line


def test_a_fault_moves_too_but_not_from_a_line_without_nodes_in_an_edited_file():
    result = Result(model="m", target="t")
    result.numerics.faults = [Fault(kind="numbers", title="", file="m.py", line=1)]
    assert relocate(result, [("m.py", 1)], [("m.py", 5)], ["m.py"])
    assert result.numerics.faults[0].line == 5
    assert not relocate(result, [("m.py", 2)], [("m.py", 3)], ["m.py"])
    assert relocate(result, [("m.py", 2)], [("m.py", 2)], [])


def test_a_line_that_a_message_quotes_cannot_move():
    result = Result(
        model="m", target="t", leftovers=[Leftover(op="op", file="m.py", line=1, reason="m.py:1")]
    )
    assert not relocate(result, [("m.py", 1)], [("m.py", 5)], ["m.py"])
