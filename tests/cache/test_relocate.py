import pytest

from lowercheck.cache.relocate import relocate
from lowercheck.results import Leftover, Result


@pytest.mark.parametrize(
    ("after", "line"),
    [([7, 7, 9], 7), ([7, 8, 9], None), ([7, 7, 7], None)],
    ids=["moved", "split", "joined"],
)
def test_a_finding_follows_its_line_only_while_that_is_one_line(after, line):
    result = Result(model="m", target="t", leftovers=[Leftover(op="op", file="m.py", line=1)])
    moved = relocate(result, [("m.py", n) for n in (1, 1, 2)], [("m.py", n) for n in after])
    assert (result.leftovers[0].line if moved else None) == line
