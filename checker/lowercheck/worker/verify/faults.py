"""Each kind of fault in words: its cause, its place in the model, and what to do."""

import math
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence

from torch import Tensor
from torch.fx import Node

from lowercheck.ownership import Ownership
from lowercheck.results import Fault
from lowercheck.worker import crashes, graphs, locations
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.locations import Location
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.compare import Difference
from lowercheck.worker.verify.search import Checkpoint

_LOG_PREFIX = re.compile(r"^([DIEF] [\d:.]+ (executorch:)?|\[)?[\w.]+:\d+\] ")
_QUOTED_LINES = 4


def rounded(number: float) -> float | None:
    return float(f"{number:.4g}") if math.isfinite(number) else None


def differs(call: Call, worst: Difference, reason: str | None = None) -> Fault:
    return Fault(
        kind="numbers",
        title="the program computes something else than the model",
        reason=reason or (worst.remark and f"{worst.output} {worst.remark}"),
        call=str(call),
        output=worst.output,
        error=rounded(worst.error),
        tolerance=rounded(worst.tolerance),
    )


def begins_at(ownership: Ownership, fault: Fault, span: Sequence[Checkpoint]) -> Fault:
    names, last = list(dict.fromkeys(point.name for point in span)), span[-1]
    if len(names) > 1:
        fault.span = names
        return fault
    fault.pass_ = last.name
    if last.kind == "memory-plan":
        fault.kind, fault.title = last.kind, "the program overwrites a tensor that it still needs"
        fault.reason = "its memory plan gives two live tensors one place: with a place for each, it is right"
        fault.advice = (
            "Merge the branches into one `torch.cond`, or compute both sides and choose with `torch.where`."
            if last.node
            else "Report it to ExecuTorch, or plan the memory with another algorithm."
        )
    elif last.kind == "kernel" and last.node:
        fault.kind = last.kind
        fault.title = f"the CPU kernel of `{_operator(last.node)}` gives a wrong result"
        fault.reason = (
            f"with torch's kernel the program is right; it is called as {graphs.signature(last.node)}"
        )
        fault.advice = (
            "Write this step with other operators, or link your own kernel and list it under `kernels`."
        )
    return _at(fault, locations.near_node(ownership, last.node)) if last.node else fault


def aborts(ownership: Ownership, call: Call, abort: Aborted, node: Node | None) -> Fault:
    fault = Fault(kind="abort", status="failed", title="the program aborts when it runs", call=str(call))
    fault.reason = _words(abort)
    rearranged = [
        index for index, value in enumerate(call.inputs) if isinstance(value, Tensor) and _is_permuted(value)
    ]
    if node and graphs.op_name(node.target) != graphs.DELEGATE:
        fault.title = f"the CPU kernel of `{_operator(node)}` refuses its input, and the program aborts"
        fault.reason += f"\nIt is called as {graphs.signature(node)}."
        fault.advice = "Give it a dtype and layout that the kernel takes, or list your own under `kernels`."
    if rearranged:
        fault.advice = (
            f"Input {rearranged[0]} is not contiguous, and the program was exported for that layout. "
            "Call `.contiguous()` on the example input."
        )
    return _at(fault, _place(ownership, node)) if node else fault


def does_not_load(abort: Aborted) -> Fault:
    return Fault(kind="abort", status="failed", title="the program does not load", reason=_words(abort))


def explained(fault: Fault, cause: Fault) -> None:
    """Adds a likely cause to what a real run showed, unless that has advice of its own."""
    if not fault.advice:
        likely = f"likely cause: {cause.title}: {(cause.reason or '').splitlines()[0]}"
        fault.reason, fault.advice = "\n".join(filter(None, [likely, fault.reason])), cause.advice
        _at(fault, locations.of_located(cause))


def capped_size(fault: Fault, call: Call) -> Fault:
    assert call.size
    fault.kind, fault.title = "capped-size", f"{call.size.name} is declared open, but the program caps it"
    cause = f"With no maximum, ExecuTorch plans memory for the example's {call.size.example}."
    fault.reason = f"{cause}\n{fault.reason}"
    fault.advice = f"Give {call.size.name} a maximum, as in `Dim(..., max=1024)`."
    return _at(fault, call.size.where)


def fixed_size(fault: Fault, call: Call) -> Fault:
    assert call.size
    fault.kind = "fixed-size"
    fault.title = f"{call.size.name} is declared dynamic, but the program works only at {call.size.example}"
    cause = "Export fixed it, as it does for a loop over it, a recurrent layer or an example size of 1."
    fault.reason = "\n".join(filter(None, [cause, fault.reason]))
    fault.advice = (
        "Export with a named `Dim` to be told what fixes it. If one size is enough, declare it static."
    )
    return _at(fault, call.size.where)


def lapse(kind: str, names: Sequence[str], methods: Iterable[str], call: Call, where: Location) -> Fault:
    buffers = f"buffer{'s' * (len(set(names)) > 1)} {_listed(names)}"
    title, reason, advice = {
        "lost-start-value": (
            f"the program loses the start value of the {buffers}",
            "ExecuTorch does not store the values of a buffer that the model updates, unless it is told to",
            "Add `InitializedMutableBufferPass` to the `passes` of your script's `ExecutorchBackendConfig`. "
            "For a registered model, set `emit: {initialize_mutable_buffers: true}` too.",
        ),
        "unshared-buffer": (
            f"the methods {_listed(methods)} do not share the {buffers}",
            "each method has its own copy, so one does not see what another wrote",
            None,
        ),
        "lost-update": (
            f"a delegate does not keep the update of the {buffers}",
            "every call begins from the start value again",
            "Keep the update out of the delegate, or pass the state in and out as an argument and a result.",
        ),
    }[kind]
    return _at(Fault(kind=kind, title=title, reason=reason, advice=advice, call=str(call)), where)


def dropped_state(ownership: Ownership, attributes: Mapping[str, list[tuple[str, int]]], call: Call) -> Fault:
    names = sorted(attributes, key=lambda name: not attributes[name])
    fault = Fault(
        kind="dropped-state",
        title=f"export drops the state that the model keeps in {_listed(names)}",
        reason="a program keeps only registered buffers between calls, so it begins each call afresh",
        call=str(call),
        advice="Give it a start value with `register_buffer`, and update it in place, as with `copy_`.",
    )
    return _at(fault, locations.of_frames(ownership, attributes[names[0]]))


def model_cannot_run(ownership: Ownership, call: Call, error: Exception) -> Fault:
    fault = unchecked(ownership, error.__cause__ or error, call)
    fault.title = f"the model itself fails on {call.origin}, so there is nothing to compare the program with"
    return fault


def unchecked(ownership: Ownership, error: BaseException, call: Call | None) -> Fault:
    fault = Fault(
        kind="check", status="failed", title="the check of the program failed", reason=crashes.brief(error)
    )
    fault.call = str(call) if call else None
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    where = locations.of_frames(ownership, frames)
    return _at(fault, where) if where.file else fault


def _words(abort: Aborted) -> str:
    lines = [_LOG_PREFIX.sub("", line.strip())[:300] for line in abort.log.splitlines()]
    errors = [line for line in lines if line and not line.startswith("arg ")]
    message = str(abort).strip()  # some releases repeat the log in it
    message = message.partition(errors[0][:40])[0].rstrip(": ") if errors else message
    return "\n".join(dict.fromkeys(filter(None, [*errors[-_QUOTED_LINES:], message[:600]])))


def _place(ownership: Ownership, node: Node) -> Location:
    if graphs.op_name(node.target) == graphs.DELEGATE:
        node = graphs.attribute(node.args[0]).original_module.graph.find_nodes(op="placeholder")[-1]
    return locations.near_node(ownership, node)


def _operator(node: Node) -> str:
    return graphs.op_name(node.target).rpartition(".")[0]


def _is_permuted(tensor: Tensor) -> bool:
    return not tensor.is_contiguous() and list(tensor.dim_order()) != sorted(tensor.dim_order())


def _listed(names: Iterable[str]) -> str:
    distinct = [f"`{name}`" for name in dict.fromkeys(names)]
    shown = distinct if len(distinct) <= 3 else [*distinct[:2], f"{len(distinct) - 2} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _at(fault: Fault, where: Location) -> Fault:
    fault.file, fault.line, fault.library_file, fault.library_line = where
    return fault
