"""A readable diff of two snapshots, in which a value that stayed keeps its name."""

import difflib
import re
from collections import Counter, defaultdict, deque
from typing import Any

from lowercheck.lowering.recording.snapshot import Op, Snapshot


def diff(before: Snapshot, after: Snapshot) -> str:
    old, new = before.everything, after.everything
    taken: Counter[str] = Counter()
    old_names = {op.key: _fresh(op, taken) for op in old}
    new_names: dict[int, str] = {}
    # Pair the ops that are alike, and then those of one operator that stand in each other's place.
    matcher = difflib.SequenceMatcher(None, [op.form for op in old], [op.form for op in new], autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        waiting: dict[Any, deque[Op]] = defaultdict(deque)
        for op in old[start:end]:
            waiting[op.form.name, op.source].append(op)
        for op in new[new_start:new_end]:
            twins = waiting[op.form.name, op.source]
            new_names[op.key] = old_names[twins.popleft().key] if twins else _fresh(op, taken)
    lines = difflib.unified_diff(_lines(old, old_names), _lines(new, new_names), lineterm="", n=2)
    return "\n".join("..." if line.startswith("@@") else line for line in list(lines)[3:])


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
        layout = f"  # {op.form.layout}" if op.form.layout else ""
        lines.append(f"{names[op.key]}{kind} = {op.form.name}({arguments}){layout}")
    return lines


def _type(dtypes: Any, shapes: Any) -> str:
    if isinstance(dtypes, tuple):
        return f"({', '.join(map(_type, dtypes, shapes))})"
    return f"{str(dtypes).removeprefix('torch.')}[{', '.join(map(str, shapes or ()))}]"
