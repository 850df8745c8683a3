"""How a change makes the check easier to pass.

A setting that differs needs a look, unless it is known to have moved the strict way.
"""

import contextlib
import math
from collections.abc import Collection

from lowercheck.policy.phrases import accepted_calls, counted, known_failure_phrase, named
from lowercheck.policy.settings import ANY, Settings
from lowercheck.results import EVIDENCE

_ACCEPTING = ("allow", "baseline", "kernels", "known_failure")
_SURELY_NO_NOISE = 20  # dB; an output with a large mean can reach less and be mostly noise
SAFE_TO_REMOVE = ("numerics", "export.static_shapes", "tolerance.absolute")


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
    found = []
    for key in filter(is_threshold, head | base):
        kind, is_entry, what = key.partition(" ")
        if (before := base.get(key)) != (now := head.get(key)):
            found.append(
                _loosened_entry(kind, what, before, now) if is_entry else _loosened_limit(key, before, now)
            )
    return [phrase for phrase in found if phrase]


def is_threshold(key: str) -> bool:
    first, last = key.split(" ")[0], key.rpartition(".")[2]
    if key.startswith("source.") or first in ("method", "range"):
        return False
    named_so = first in (*_ACCEPTING, "expect", "require", "numerics") or key.startswith("tolerance.")
    return named_so or last.split("_")[0] in ("max", "min")


def _loosened_entry(kind: str, what: str, before: str | None, now: str | None) -> str | None:
    """One entry of a list, such as `allow`."""
    old, new = _amount(before), _amount(now)
    if kind == "expect" and new < old:
        fewer = f"{counted(int(new), 'rewrite')} by {what}, where `expect` asked for {before}"
        return fewer if now else f"lowering without the rewrite {what}, which `expect` named"
    if now is None or (before is not None and new <= old):
        return None
    if kind == "allow":
        calls = "any number of calls" if math.isinf(new) else f"up to {counted(int(new), 'call')}"
        return f"an `allow` entry for {calls} of {what}"
    if kind == "baseline" and math.isfinite(new):
        return accepted_calls(int(new - old), what, "baseline")
    if kind == "kernels":
        return f"the team's own kernel for {what}"
    return known_failure_phrase(now) if kind == "known_failure" and before is None else None


def _loosened_limit(key: str, before: str | None, now: str | None) -> str | None:
    old, new = _amount(before), _amount(now)
    if now is None and key in SAFE_TO_REMOVE:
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
    if value is None:
        return "the default"
    return f"{_amount(value):,.15g}" if _amount(value) and value not in EVIDENCE else value
