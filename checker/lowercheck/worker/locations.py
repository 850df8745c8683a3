"""Where a node or an exception comes from, in the user's terms."""

import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from torch.fx import Node

from lowercheck.ownership import Ownership, is_plumbing
from lowercheck.results import Located

_FRAME = re.compile(r'File "(.+)", line (\d+), in ')
_MACHINERY = re.compile(
    r"(torch/(fx|_|export|utils|overrides|nn/modules/(module|container))|executorch/(backends|exir)/)"
)


class Location(NamedTuple):
    file: str | None = None
    line: int | None = None
    library_file: str | None = None
    library_line: int | None = None

    def fields(self) -> dict[str, Any]:
        return self._asdict()


def of_frames(ownership: Ownership, frames: Iterable[tuple[str, int]]) -> Location:
    """`frames` go from the outermost call to the innermost."""
    location = Location()
    for path, line in frames:
        if file := ownership.user_file(path):
            location = Location(file, line)
        elif not path.startswith("<") and not is_plumbing(path):
            location = Location(location.file, location.line, ownership.library_file(path), line)
    return location


def of_located(one: Located) -> Location:
    return Location(one.file, one.line, one.library_file, one.library_line)


def of_node(ownership: Ownership, node: Node) -> Location:
    return of_stack(ownership, node.meta.get("stack_trace") or "")


def near_node(ownership: Ownership, node: Node) -> Location:
    """A node that a pass inserted, such as a cast, has no line. The nearest node that has one lends it."""
    seen, ring = {node}, [node]
    while ring:
        for other in ring:
            if (location := of_node(ownership, other)).file or location.library_file:
                return location
        ring = [near for other in ring for near in (*other.all_input_nodes, *other.users) if near not in seen]
        seen.update(ring)
        ring = list(dict.fromkeys(ring)) if len(seen) < 50 else []
    return Location()


@functools.cache
def of_stack(ownership: Ownership, stack: str) -> Location:
    frames = [(path, int(line)) for path, line in _FRAME.findall(stack)]
    return of_frames(
        ownership, (frame for frame in frames if not _MACHINERY.match(ownership.library_file(frame[0])))
    )


def module_path(node: Node) -> str:
    return innermost_module(node.meta.get("nn_module_stack"))


def innermost_module(stack: dict[str, tuple[str, str]] | None) -> str:
    entries = (stack or {}).values()
    paths = [entry[0] for entry in entries if entry and not str(entry[0]).startswith("_empty_nn_module")]
    return re.sub(r"^L\['self'\]\.?", "", paths[-1]) if paths else ""
