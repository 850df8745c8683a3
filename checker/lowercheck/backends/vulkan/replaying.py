"""Running a delegate's last graph on the CPU, with each operator beside its serialised call."""

import contextlib
from collections.abc import Callable
from typing import Any

from lowercheck.backends.vulkan.serialized import Call, Serialized
from lowercheck.worker.observe.snapshot import Op, Snapshot
from lowercheck.worker.verify import interpreter

# Stands between a serialised call and its operator, which takes the arguments by name.
Step = Callable[[Call, Callable[[dict[str, Any]], Any], dict[str, Any]], Any]


def intercept(serialized: Serialized, snapshot: Snapshot, step: Step) -> interpreter.Intercept:
    ops = [op.key for op in snapshot.ops if op.kind == "call_function" and op.form.name != "getitem"]
    calls = dict(zip(ops, serialized.calls, strict=True))

    def stepped(op: Op, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not (call := calls.get(op.key)):
            return function(*args, **kwargs)
        positional = list(call.arguments)[: len(args)]

        def by_name(given: dict[str, Any]) -> Any:
            return function(*(given[name] for name in positional), **{name: given[name] for name in kwargs})

        return step(call, by_name, dict(zip(positional, args, strict=True)) | kwargs)

    return stepped


def watch(serialized: Serialized, snapshot: Snapshot, inputs: list[Any], see: Callable[[Call], None]) -> None:
    """Shows each call with its values, as far as the graph runs."""

    def step(call: Call, function: Callable[[dict[str, Any]], Any], given: dict[str, Any]) -> Any:
        result = function(given)
        see(call.made_with(given | {"out": result}))
        return result

    with contextlib.suppress(interpreter.Unrunnable):
        interpreter.run(snapshot, inputs, intercept(serialized, snapshot, step))
