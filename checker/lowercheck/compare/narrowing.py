"""How a change points the check at less, or at something else."""

import math
from collections.abc import Iterator

from lowercheck.compare.loosening import SAFE_TO_REMOVE, is_threshold
from lowercheck.policy.phrases import named
from lowercheck.policy.settings import DIGEST, Settings
from lowercheck.results import Method, Result

_SAFE_TO_ADD = ("source.samples", "quantize.calibration", "runner", "metric")


def narrowed(base: Settings, head: Settings, *, inputs_known: bool) -> Iterator[str]:
    """With `inputs_known`, the results say more exactly how the inputs changed."""
    for key in head | base:
        before, now = base.get(key), head.get(key)
        kind, _, name = key.partition(" ")
        if before == now or is_threshold(key) or (now is None and key in SAFE_TO_REMOVE):
            continue
        if kind == "method":
            if before and not (now and inputs_known):
                yield f"the inputs of {named(name)} changed" if now else _dropped(name)
        elif kind == "range":
            if f"method {name}" in base.keys() & head.keys():
                yield f"the range of values that {named(name)} is given changed"
        elif before is not None or not any(f"{key}.".startswith(f"{safe}.") for safe in _SAFE_TO_ADD):
            yield _swapped(named(key.removeprefix("source.")), before, now)


def narrowed_facts(base: Result, head: Result) -> Iterator[str]:
    """What only the models' own code shows. A model that was not exported shows nothing."""
    if base.program and head.program and not (base.error or head.error):
        now_for, was_for = (
            named("+".join(one.backends) or "portable") for one in (head.program, base.program)
        )
        if now_for != was_for:
            yield f"the program is for {now_for}, where it was for {was_for}"
    for name, before in base.methods.items() if head.methods else ():
        if (now := head.methods.get(name)) is None:
            yield _dropped(name)
            continue
        if before.model and now.model and before.model != now.model:
            yield f"the model is {named(now.model)}, where it was {named(before.model)}"
        if _shrank(before, now):
            yield f"the inputs of {named(name)} shrank: {_inputs(before)} → {_inputs(now)}"
    if base.numerics.quality and not head.numerics.quality and head.numerics.matches:
        yield "it is no longer compared with a float model"
    if not head.error and head.numerics.samples < base.numerics.samples and head.numerics.calls:
        yield f"fewer samples: {base.numerics.samples:,} → {head.numerics.samples:,}"


def _swapped(key: str, before: str | None, now: str | None) -> str:
    old, new = (named(value) if value and not value.startswith(DIGEST) else None for value in (before, now))
    if now is None:
        return f"{key} is no longer set"
    if before is None:
        return f"{key} is now {new or 'set'}"
    return f"{key} is {new}, where it was {old}" if old and new else f"{key} changed"


def _dropped(method: str) -> str:
    return f"the method {named(method)} is no longer checked"


def _shrank(base: Method, head: Method) -> bool:
    if [*map(len, base.inputs)] != [*map(len, head.inputs)]:
        return _elements(head) < _elements(base)
    before, now = ([size for shape in side.inputs for size in shape] for side in (base, head))
    return any(
        _top(new) < _top(old) or (old[0] != old[1] and new[0] > old[0])
        for old, new in zip(before, now, strict=True)
    )


def _top(size: tuple[int, int | None]) -> float:
    return math.inf if size[1] is None else float(size[1])


def _elements(method: Method) -> float:
    return sum(math.prod(map(_top, shape)) for shape in method.inputs)


def _inputs(method: Method) -> str:
    shapes = (
        ", ".join(str(least) if least == most else f"{least}..{most or ''}" for least, most in shape)
        for shape in method.inputs
    )
    return named(" ".join(f"[{shape}]" for shape in shapes) or "none")
