"""What a serialised delegate will do wrong on a device, found without one."""

import importlib.metadata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch.export import ExportedProgram

from lowercheck.backends.vulkan import known_faults, narrowing, replaying
from lowercheck.backends.vulkan.serialized import Call, Serialized, Stored
from lowercheck.results import Fault
from lowercheck.worker import graphs
from lowercheck.worker.compat.patching import find
from lowercheck.worker.locations import Location
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify.backend import Foreseen

_REPORTS = "https://github.com/pytorch/executorch/issues"


def foresee(
    serialized: Serialized, handed: ExportedProgram, last: Snapshot, given: Sequence[list[Any]]
) -> Iterator[Foreseen]:
    """`handed` is what the partitioner gave the backend, and `given` has the inputs of its calls."""
    release = importlib.metadata.version("executorch").partition("+")[0]
    yield from _disagreements(serialized, handed, release)
    yield from _unresized(serialized)
    yield from _known(serialized, [*serialized.calls, *_borders(serialized, handed)], last, given, release)
    if any(one.is_narrowed for call in serialized.calls for one in call.tensors):
        losses = (narrowing.loss(serialized, last, inputs) for inputs in given)
        if fault := next(filter(None, losses), None):
            yield Foreseen(fault)


def _disagreements(serialized: Serialized, handed: ExportedProgram, release: str) -> Iterator[Foreseen]:
    """The runtime takes inputs from the front of a call's arguments, and outputs from the back."""

    def fault(reason: str, advice: str) -> Fault:
        title = "a Vulkan delegate disagrees with its call"
        return Fault(kind="misfit", title=title, reason=reason, advice=advice, **serialized.where.fields())

    signature, inputs, results = handed.graph_signature, serialized.inputs, len(serialized.outputs)
    if None in inputs:
        left_out = fault(
            f"the call passes {len(inputs)} inputs, and the delegate has left out input {inputs.index(None)}",
            "Do not compute with a tensor whose values are never read, as when `copy_` overwrites them all.",
        )
        if any(inputs[inputs.index(None) :]):
            yield Foreseen(left_out)
        elif release not in known_faults.knowledge().measured:  # later runtimes count the arguments
            yield Foreseen(left_out, is_certain=False)
    wanted = len(signature.user_outputs)
    if results < wanted:
        yield Foreseen(
            fault(
                f"the call expects {wanted} results, and the delegate has {results}",
                "Do not return a tensor together with a copy of it. Copy it outside the model.",
            )
        )
    elif results > wanted:
        names = ", ".join(f"`{name}`" for name in signature.buffers_to_mutate.values()) or "a buffer"
        update = fault(
            f"the call expects {wanted} results, and the delegate also returns the update of {names}",
            "Pass the state in and out as an argument and a result.",
        )
        update.kind = "lost-update"
        yield Foreseen(update)


def _unresized(serialized: Serialized) -> Iterator[Foreseen]:
    registry = find("executorch.backends.vulkan.op_registry:vulkan_supported_ops")
    fixed = {graphs.op_name(op) for op, features in registry.items() if not features.supports_resize}
    fixed -= set(known_faults.knowledge().resizes)
    for call in serialized.calls:
        result = call.arguments["out"]
        if call.name in fixed and isinstance(result, Stored) and any(result.varies):
            fault = Fault(
                kind="cannot-resize",
                title=f"a dynamic size reaches `{call.operator}`, which Vulkan cannot resize",
                reason=f"its result keeps the largest size\nIt is serialised as {call}.",
                advice="Set the option `require_dynamic_shapes: true`, which keeps it on the CPU.",
                **call.where.fields(),
            )
            # The partitioner never asks about an operator that fusion makes, so its entry may be stale.
            yield Foreseen(fault, is_certain=not call.name.startswith("et_vk."), on_resize=True)


def _borders(serialized: Serialized, handed: ExportedProgram) -> Iterator[Call]:
    """The backend's passes drop a change of layout, which the graph that they were handed still has."""
    nodes = {node.name: node for node in handed.graph.nodes}
    signature = handed.graph_signature
    for calls, names in (
        (serialized.inputs, signature.user_inputs),
        (serialized.outputs, signature.user_outputs),
    ):
        for position, call in enumerate(calls):
            node = nodes.get(names[position]) if len(calls) == len(names) else None
            if call and call.tensors and node and _is_permuted(node.meta.get("val")):
                yield replace(call, arguments={"out": replace(call.tensors[0], is_contiguous=False)})
            elif call:
                yield call


def _is_permuted(example: Any) -> bool:
    """Only a layout with a name reaches a delegate: any other is made contiguous when it is emitted."""
    if not graphs.tensors(example) or example.dim() != 4:
        return False
    (_, channels, height, width), stride = map(str, example.shape), str(example.stride(1))
    return stride == "1" != channels and (height, width) != ("1", "1") and str(example.stride(3)) == channels


def _known(
    serialized: Serialized, calls: list[Call], last: Snapshot, given: Sequence[list[Any]], release: str
) -> Iterator[Foreseen]:
    found: dict[tuple[str | None, Location], Call] = {}

    def see(call: Call) -> None:
        for name in known_faults.matches(call):
            found.setdefault((name, call.where), call)

    for call in calls:
        see(call)
    if any(name is None for name, _ in found):
        for inputs in given:
            replaying.watch(serialized, last, inputs, see)
    knowledge = known_faults.knowledge()
    for (name, _), call in found.items():
        if name and (release in knowledge.faults[name].seen or release not in knowledge.measured):
            yield _from_entry(name, call, release)


def _from_entry(name: str, call: Call, release: str) -> Foreseen:
    known = known_faults.knowledge().faults[name]
    aborts, is_certain = known.effect == "aborts", release in known.seen
    subject = f"a delegate's {call.name}" if call.name in ("input", "output") else f"`{call.operator}`"
    if is_certain:
        title = f"Vulkan's runtime {'aborts on' if aborts else 'gives a wrong result for'} {subject}"
    else:
        did = "aborted on" if aborts else "gave a wrong result for"
        title = f"Vulkan's runtime {known.seen[-1]} {did} {subject}, and {release} has not been measured"
    report = f" Upstream: {_REPORTS}/{known.upstream}" if known.upstream else ""
    fault = Fault(
        kind="runtime-fault",
        status="failed" if aborts else "mismatch",
        title=title,
        reason=f"{known.cause}\nIt is serialised as {call}.\nThis is the known fault {name}.{report}",
        advice=known.advice,
        **call.where.fields(),
    )
    return Foreseen(fault, is_certain, known.on_resize)
