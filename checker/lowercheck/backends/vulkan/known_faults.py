"""The faults that were measured in Vulkan's runtime, from `known_faults.yaml`."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Literal

import msgspec
import torch

from lowercheck.backends.vulkan import serialized
from lowercheck.backends.vulkan.serialized import Call, NotRun, Stored, Symbol


class KnownFault(msgspec.Struct, forbid_unknown_fields=True):
    operators: list[str]
    effect: Literal["aborts", "wrong"]
    cause: str
    advice: str
    seen: list[str]
    when: str = "True"
    on_resize: bool = False  # it needs a dynamic size, and shows only below the largest
    upstream: int | None = None  # the number of an issue or a pull request


class Knowledge(msgspec.Struct, forbid_unknown_fields=True):
    measured: list[str]
    resizes: list[str]
    faults: dict[str, KnownFault]


@functools.cache
def knowledge() -> Knowledge:
    return msgspec.yaml.decode(Path(__file__).with_suffix(".yaml").read_bytes(), type=Knowledge)


def matches(call: Call) -> Iterator[str | None]:
    """The name of each fault that the call triggers, and None for each that depends on values it lacks."""
    names = _WORDS | call.arguments | {"x": next(iter(call.arguments.values()))}
    names |= {"arguments": call.arguments, "tensors": call.tensors}
    for name, condition in _conditions()[call.name] + _conditions()["any"]:
        try:
            if (not knowledge().faults[name].on_resize or call.is_dynamic) and eval(condition, names):
                yield name
        except NotRun:
            yield None


@functools.cache
def _conditions() -> dict[str, list[tuple[str, CodeType]]]:
    by_operator = defaultdict(list)
    for name, fault in knowledge().faults.items():
        condition = compile(f"({fault.when})", name, "eval")
        for operator in fault.operators:
            by_operator[operator].append((name, condition))
    return by_operator


def _is_symbolic(value: object) -> bool:
    return any(map(_is_symbolic, value)) if isinstance(value, list) else isinstance(value, Symbol)


_WORDS = {name: getattr(serialized, name) for name in ("WIDTH", "HEIGHT", "CHANNELS", "BATCH")} | {
    "math": math,
    "torch": torch,
    "symbolic": _is_symbolic,
    "constant": lambda value: isinstance(value, Stored) and value.is_constant,
}
