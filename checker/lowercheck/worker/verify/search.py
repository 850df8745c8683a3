"""Finding the pass after which the numbers differ."""

from collections.abc import Callable
from typing import NamedTuple

from lowercheck.worker.verify.eager import Outputs
from lowercheck.worker.verify.interpreter import Unrunnable


class Point(NamedTuple):
    """The program after one pass."""

    name: str
    run: Callable[[], Outputs]


def first_wrong(points: list[Point], agrees: Callable[[Outputs], bool]) -> list[str]:
    """The last point is known to be wrong. Gives one name, or several where graphs between cannot run."""
    right, wrong = -1, len(points) - 1
    untried = list(range(wrong))
    while untried := [index for index in untried if right < index < wrong]:
        index = untried.pop(len(untried) // 2)
        try:
            good = agrees(points[index].run())
        except Unrunnable:
            continue
        right, wrong = (index, wrong) if good else (right, index)
    return list(dict.fromkeys(point.name for point in points[right + 1 : wrong + 1]))
