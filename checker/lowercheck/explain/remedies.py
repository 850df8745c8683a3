"""The remedies that suit any backend. A backend's own are in its `spec.py`."""

import re
from collections.abc import Iterator

from lowercheck.backends import BACKENDS
from lowercheck.backends.remedy import Offer, Remedy, clues, is_symbolic, operators_in_crash, troubles
from lowercheck.config.plan import Pair
from lowercheck.policy.phrases import at_line
from lowercheck.results import Edit, Result

# For a kind of fault: the switch under `emit`, its title and its cost.
_BUFFER_SWITCHES = {
    "lost-start-value": (
        "initialize_mutable_buffers",
        "storing the buffers' start values",
        "the file grows by the size of each buffer that the model updates",
    ),
    "unshared-buffer": (
        "share_mutable_buffers",
        "sharing buffers between methods",
        "the app must give all methods the same memory, as `Module` does with `share_memory_arenas`",
    ),
}


def remedies(pair: Pair) -> tuple[Remedy, ...]:
    """In the order in which they are tried."""
    backends = [BACKENDS[first.backend] for first in pair.pipeline.partitioners[:1]]
    own = [remedy for backend in backends for remedy in backend.remedies]
    # These ask for other hardware than the options name, and a script's options are not known.
    last = [remedy for backend in backends for remedy in backend.last_remedies if not pair.source.command]
    general = (_buffers, _int32_inputs, _verifier, _static_shapes)
    return (*own, *general, _nearby_arguments, _decompose, *last)


def _buffers(pair: Pair, result: Result) -> Iterator[Offer]:
    kinds = {fault.kind for fault in result.numerics.faults if not fault.known_failure}
    for kind, (switch, title, cost) in _BUFFER_SWITCHES.items():
        if kind in kinds and not pair.pipeline.emit.get(switch):
            yield Offer(title=title, settings={"emit": {switch: True}}, cost=cost)


def _int32_inputs(pair: Pair, result: Result) -> Iterator[Offer]:
    """Backends that have no int64 leave whatever touches such an input on the CPU."""
    taken = re.sub(r"-> .*", "", clues(result))  # what an operator returns, such as indices, is no input
    if not pair.pipeline.export.int32_inputs and re.search(r"int64|64-bit|\bLong\b", taken):
        yield Offer(
            title="int32 inputs",
            settings={"export": {"int32_inputs": True}},
            cost="the app must pass int32 where it passes int64 today, and its values must fit",
        )


def _verifier(pair: Pair, result: Result) -> Iterator[Offer]:
    """ExecuTorch's verifier stops at a graph that the backend or a CPU kernel may handle all the same."""
    if not result.error or result.error.type != "SpecViolationError":
        return
    edge = pair.pipeline.edge
    # The message goes on with advice that names other operators.
    outsiders = operators_in_crash(result)[:1] if "core aten" in result.error.message.lower() else []
    for op in outsiders:
        if op not in edge.core_aten_exceptions:
            yield Offer(
                title=f"an exception for {op}",
                settings={"edge": {"core_aten_exceptions": [op]}},
                cost=f"{op} is outside the core set, so a later release may not handle it",
            )
    if not outsiders and edge.check_ir_validity is not False:
        yield Offer(
            title="no check of the edge graph",
            settings={"edge": {"check_ir_validity": False}},
            cost="an operator with dtypes that its kernel refuses then fails only when the program runs",
        )


def _static_shapes(pair: Pair, result: Result) -> Iterator[Offer]:
    """Many operators are supported only where their sizes are known."""
    # A pass that trips over a symbolic size seldom says so.
    if not pair.pipeline.export.static_shapes and (result.error or is_symbolic(result)):
        yield Offer(
            title="static shapes",
            settings={"export": {"static_shapes": True}},
            cost="the program takes only the sizes of the example inputs",
        )


def _nearby_arguments(pair: Pair, result: Result) -> Iterator[Offer]:
    """A backend may take an operator with one argument changed."""
    if result.numerics.faults:  # an edited graph stands in for the model, which would hide some of these
        return
    places = {(one.file, one.line) for one in (*troubles(result), result.error) if one}
    for edit in sorted(result.candidate_edits, key=lambda edit: not edit.is_exact):
        if (edit.file, edit.line) in places:
            title = f"{_spelt(edit)} at {at_line(edit.file or '', edit.line)}"
            yield Offer(title=title, settings={}, cost="", edit=edit)


def _spelt(edit: Edit) -> str:
    name = edit.op.split(".")[1].strip("_")
    name = "upsampling" if name.startswith("upsample") else name
    if edit.value == Edit.AXIS_BY_AXIS:
        return f"{name} over one axis at a time"
    return f"{edit.argument}={edit.value!r} for {name}"


def _decompose(pair: Pair, result: Result) -> Iterator[Offer]:
    """An operator that the backend lacks may be a few that it has."""
    # The parts of an operator would have the same dtypes as the whole.
    ops = [one.op for one in troubles(result) if not re.search("int64|64-bit", one.reason)]
    for op in dict.fromkeys([*operators_in_crash(result), *ops]):
        # Decompositions run before views become copies, so they never meet one.
        if op.startswith("aten.") and "_copy." not in op and op not in pair.pipeline.edge.decompose:
            yield Offer(
                title=f"decomposing {op}",
                settings={"edge": {"decompose": [op]}},
                cost=f"every call of {op} becomes several operators, which may be slower",
            )
