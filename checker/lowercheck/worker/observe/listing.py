"""A readable diff of two snapshots. What stayed keeps its name, and what only moved is no change."""

import difflib
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

from lowercheck.worker.observe.snapshot import Op, Snapshot

_CONTEXT = 2  # lines around a change


def diff(before: Snapshot, after: Snapshot) -> str:
    old, new = before.everything, after.everything
    taken: Counter[str] = Counter()
    old_names = {op.key: _fresh(op, taken) for op in old}
    twins = _twins(old, new)
    new_names = {op.key: old_names[twins[op.key]] if op.key in twins else _fresh(op, taken) for op in new}
    lines = list(_marked(_lines(old, old_names), _lines(new, new_names)))
    changed = (index for index, line in enumerate(lines) if line[0] != " ")
    shown = {near for index in changed for near in range(index - _CONTEXT, index + _CONTEXT + 1)}
    kept = (
        line if index in shown else "..."
        for index, line in enumerate(lines)
        if index in shown or index - 1 in shown
    )
    return "\n".join(kept).removesuffix("\n...")


def _twins(old: list[Op], new: list[Op]) -> dict[int, int]:
    """For the key of each op that stayed, its key before the pass."""
    # First those that compute the same from the same, wherever they stand.
    twins: dict[int, int] = {}
    for by_source in (True, False):  # a retrace may rename a constant
        taken, waiting = set(twins.values()), defaultdict[Any, deque[int]](deque)
        for op in old:
            if op.key not in taken:
                waiting[op.form, by_source and op.source, *op.inputs].append(op.key)
        for op in new:
            alike = waiting[op.form, by_source and op.source, *map(twins.get, op.inputs)]
            if alike and op.key not in twins:
                twins[op.key] = alike.popleft()
    # Then those that are alike in the same order, and those of one operator in each other's place.
    taken = set(twins.values())
    old, new = [op for op in old if op.key not in taken], [op for op in new if op.key not in twins]
    for gone, come in _aligned(old, new):
        waiting = defaultdict(deque)
        for op in gone:
            waiting[op.form.name, op.source].append(op.key)
        for op in come:
            if alike := waiting[op.form.name, op.source]:
                twins[op.key] = alike.popleft()
    return twins


def _aligned(old: list[Op], new: list[Op]) -> Iterator[tuple[list[Op], list[Op]]]:
    """Stretches that correspond. A window at a time, since difflib is cubic on a graph of like layers."""
    window = 200
    start = new_start = 0
    while start < len(old) and new_start < len(new):
        gone, come = old[start : start + window], new[new_start : new_start + window]
        forms = [op.form for op in gone], [op.form for op in come]
        for _, first, end, new_first, new_end in difflib.SequenceMatcher(None, *forms, False).get_opcodes():
            yield gone[first:end], come[new_first:new_end]
            if max(end, new_end) > window // 2:  # what is near the edge may match beyond it
                break
        start, new_start = start + end, new_start + new_end


def _marked(old: list[str], new: list[str]) -> Iterator[str]:
    """The new lines in their order, with each old one that is gone where it used to be."""
    had, has = set(old), set(new)
    gone_after: dict[str | None, list[str]] = defaultdict(list)
    last = None
    for line in old:
        if line in has:
            last = line
        else:
            gone_after[last].append(f"- {line}")
    yield from gone_after.pop(None, ())
    for line in new:
        yield f"  {line}" if line in had else f"+ {line}"
        yield from gone_after.pop(line, ())


def _fresh(op: Op, taken: Counter[str]) -> str:
    parts = op.form.name.split(".")
    stem = re.sub(r"\W", "_", op.source or parts[min(1, len(parts) - 1)]).strip("_")
    taken[stem] += 1
    return stem if taken[stem] == 1 else f"{stem}#{taken[stem]}"


def _lines(ops: list[Op], names: dict[int, str]) -> list[str]:
    lines = []
    for op in ops:
        inputs = iter([names.get(key, "?") for key in op.inputs])
        if op.kind == "output":
            lines.append(f"return {', '.join(inputs)}")
            continue
        arguments = re.sub("%", lambda _: next(inputs, "%"), op.form.arguments)  # noqa: B023
        arguments = arguments[:8] if op.kind == "constant" else arguments
        kind = f": {_type(op.form.dtypes, op.form.shapes)}" if op.form.dtypes else ""
        layout = "".join(f"  # {word}" for word in dict.fromkeys(_words(op.form.layout)))
        lines.append(f"{names[op.key]}{kind} = {op.form.name}({arguments}){layout}")
    return lines


def _words(layout: Any) -> list[str]:
    if isinstance(layout, tuple):
        return [word for part in layout for word in _words(part)]
    return [str(layout)] if layout else []


def _type(dtypes: Any, shapes: Any) -> str:
    if isinstance(dtypes, tuple):
        return f"({', '.join(map(_type, dtypes, shapes))})"
    return f"{str(dtypes).removeprefix('torch.')}[{', '.join(map(str, shapes or ()))}]"
