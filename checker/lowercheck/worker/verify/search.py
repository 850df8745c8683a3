"""Finding the steps after which the numbers differ."""

from collections.abc import Callable
from typing import NamedTuple

from torch.fx import Node

from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.outputs import Outputs


class Checkpoint(NamedTuple):
    """The program after one step: a pass, or a part of the runtime taking the place of torch."""

    name: str
    run: Callable[[], Outputs] | None  # None where there is nothing to run
    kind: str = "numbers"  # of a fault that begins here
    node: Node | None = None  # to blame for it


def first_wrong(points: list[Checkpoint], agrees: Callable[[Outputs], bool]) -> slice:
    """The last point is known to be wrong. Gives one position, or several where those between cannot run."""
    right, wrong = -1, len(points) - 1
    untried = {index: point.run for index, point in enumerate(points) if point.run}
    while between := [index for index in untried if right < index < wrong]:
        index = between[len(between) // 2]
        try:
            good = agrees(untried.pop(index)())
        except (Unrunnable, Aborted):
            continue
        right, wrong = (index, wrong) if good else (right, index)
    return slice(right + 1, wrong + 1)
