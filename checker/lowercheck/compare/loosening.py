"""How a change makes the check easier to pass, or points it at less.

A setting that differs needs a look, unless it is known to have moved the strict way.
"""

import contextlib
import math
from collections.abc import Collection, Iterator

from lowercheck.policy.budgets import EVIDENCE
from lowercheck.policy.phrases import counted, known_failure_phrase, named
from lowercheck.policy.settings import ANY, DIGEST, Settings
from lowercheck.results import Method, Result

_ACCEPTING = ("allow", "baseline", "kernels", "known_failure")
_SAFE_TO_ADD = ("source.samples", "quantize.calibration", "runner", "metric")
_SURELY_NO_NOISE = 20  # dB; an output with a large mean can reach less and be mostly noise
_SAFE_TO_REMOVE = ("numerics", "export.static_shapes", "tolerance.absolute")


def expected_of_a_new_pair(head: Settings, others: Collection[Settings]) -> Settings:
    """Its own model, with the defaults and with what all the base's pairs accept or require."""
    shared = set.intersection(*(set(one.items()) for one in others)) if others else set()
    inherited = {key: value for key, value in shared if key.split(" ")[0] in (*_ACCEPTING, "require")}
    return inherited | subject_of(head)


def subject_of(settings: Settings) -> Settings:
    """The settings that say which model is lowered for which backend."""
    return {key: value for key, value in settings.items() if key.startswith(("source.", "method ", "range "))}


def loosened(base: Settings, head: Settings) -> list[str]:
    """Phrases that complete "newly accepted: "."""
    changed = (key for key in head | base if base.get(key) != head.get(key))
    found = (_loosened(key, base.get(key), head.get(key)) for key in changed if _is_threshold(key))
    return [phrase for phrase in found if phrase]


def narrowed(base: Settings, head: Settings, *, inputs_known: bool) -> Iterator[str]:
    """With `inputs_known`, the results say more exactly how the inputs changed."""
    for key in head | base:
        before, now = base.get(key), head.get(key)
        kind, _, name = key.partition(" ")
        if before == now or _is_threshold(key) or (now is None and key in _SAFE_TO_REMOVE):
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
    if base.numerics.quality and not head.numerics.quality and head.numerics.status in ("match", "partial"):
        yield "it is no longer compared with a float model"
    if not head.error and head.numerics.samples < base.numerics.samples and head.numerics.calls:
        yield f"fewer samples: {base.numerics.samples:,} → {head.numerics.samples:,}"


def _is_threshold(key: str) -> bool:
    first, last = key.split(" ")[0], key.rpartition(".")[2]
    if key.startswith("source.") or first in ("method", "range"):
        return False
    named_so = first in (*_ACCEPTING, "expect", "require", "numerics") or key.startswith("tolerance.")
    return named_so or last.split("_")[0] in ("max", "min")


def _loosened(key: str, before: str | None, now: str | None) -> str | None:
    kind, _, what = key.partition(" ")
    old, new = _amount(before), _amount(now)
    if kind in _ACCEPTING and now is not None and (before is None or new > old):
        calls = "any number of calls" if math.isinf(new) else f"up to {counted(int(new), 'call')}"
        return {
            "allow": f"an `allow` entry for {calls} of {what}",
            "baseline": ""
            if math.isinf(new)
            else f"{counted(int(new - old), 'call')} of {what}, by the baseline",
            "kernels": f"the team's own kernel for {what}",
            "known_failure": known_failure_phrase(now) if before is None else None,
        }[kind]
    if kind == "expect" and new < old:
        fewer = f"{counted(int(new), 'rewrite')} by {what}, where `expect` asked for {before}"
        return fewer if now else f"lowering without the rewrite {what}, which `expect` named"
    if what or (now is None and key in _SAFE_TO_REMOVE):
        return None
    if key == "min_snr" and before is None:
        return f"a `min_snr` of {_spelt(now)}, in place of the floor" if new < _SURELY_NO_NOISE else None
    if key == "numerics":
        return "any numbers, as the numeric check is turned off"
    if key.startswith("tolerance."):
        # The defaults depend on the target and the model, so a change from or to one may go either way.
        phrase = f"a `{key.partition('.')[2]}` tolerance of {_spelt(now)}, instead of {_spelt(before)}"
        return phrase if None in (before, now) or new > old else None
    is_limit = key.rpartition(".")[2].startswith("max")
    key = "metric.min" if key == "min_metric" else key
    name = "partition count in the baseline" if key.startswith("baseline.") else named(key)
    if before is not None and now is None:
        return f"no {name}, which was {_spelt(before)}"
    if before is not None and (new > old if is_limit else new < old):
        return f"a {name} of {_spelt(now)}, {'up' if is_limit else 'down'} from {_spelt(before)}"
    return None


def _amount(value: str | None) -> float:
    if value in EVIDENCE:
        return EVIDENCE.index(value)
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(value or 0)):
            return number
    return math.inf if value == ANY else 0


def _spelt(value: str | None) -> str:
    return (
        "the default"
        if value is None
        else f"{_amount(value):,.15g}"
        if _amount(value) and value not in EVIDENCE
        else value
    )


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
