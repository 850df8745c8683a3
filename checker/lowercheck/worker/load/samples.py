"""The team's own calls of a model, which `samples` names."""

import inspect
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from lowercheck.worker.context import Context
from lowercheck.worker.load.models import Exported, RegistrationError, narrowed
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.outputs import copied

MAX_SAMPLES = 1000


def load(context: Context, reference: str, methods: Mapping[str, Exported], *, int32: bool) -> list[Call]:
    torch.manual_seed(0)
    data = context.imports.resolve(reference)
    data = data() if callable(data) else data
    if not isinstance(data, Iterable) or isinstance(data, Mapping | str | torch.Tensor):
        raise RegistrationError(f"`samples` must return or yield calls, not a {type(data).__name__}")
    calls = []
    # Each is copied as it comes, since a generator may fill one tensor again and again.
    for number, sample in enumerate(itertools.islice(data, MAX_SAMPLES + 1), 1):
        name, inputs = _flattened(number, sample, methods)
        calls.append(
            Call(name, copied(narrowed(inputs) if int32 else inputs), f"sample {number}", is_sample=True)
        )
    if not 0 < len(calls) <= MAX_SAMPLES:
        raise RegistrationError(f"`samples` must give from 1 to {MAX_SAMPLES} calls")
    return calls


def _flattened(number: int, sample: Any, methods: Mapping[str, Exported]) -> tuple[str, list[Any]]:
    name = next(iter(methods)) if len(methods) == 1 else "forward"
    if isinstance(sample, tuple | list) and len(sample) == 2 and isinstance(sample[0], str):
        name, sample = sample
    if name not in methods:
        raise RegistrationError(
            f"sample {number} calls `{name}`, but there are {', '.join(methods)}: give (method, arguments)"
        )
    method, source = methods[name], methods[name].source
    args, kwargs = (tuple(sample) if isinstance(sample, tuple | list) else (sample,)), dict[str, Any]()
    if isinstance(sample, Mapping) and not (len(source.args) == 1 and isinstance(source.args[0], Mapping)):
        args, kwargs = (), dict(sample)
    # The example decides which arguments go by position and which by keyword.
    names = _parameters(method)
    kwargs |= dict(zip(names[len(source.args) :], args[len(source.args) :], strict=False))
    extra = args[max(len(names), len(source.args)) :]
    args = (
        *args[: len(source.args)],
        *(kwargs.pop(key) for key in names[len(args) : len(source.args)] if key in kwargs),
    )
    inputs, wanted = method.inputs(args, kwargs), method.inputs()
    if extra or kwargs.keys() - source.kwargs.keys() or len(inputs) != len(wanted):
        raise RegistrationError(
            f"sample {number} does not have the arguments that the example of `{name}` has"
        )
    return name, inputs


def _parameters(method: Exported) -> list[str]:
    if not isinstance(method.source.model, torch.nn.Module):
        return []
    parameters = inspect.signature(getattr(method.source.model, method.source.method)).parameters.values()
    return [each.name for each in parameters if each.kind is inspect.Parameter.POSITIONAL_OR_KEYWORD]
