"""Which model each of a script's programs came from, as that model was when it was exported."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from lowercheck.results import PassRun
from lowercheck.worker import graphs
from lowercheck.worker.compat.entry_points import Step
from lowercheck.worker.load import dynamic_shapes
from lowercheck.worker.load.models import Exported, Method
from lowercheck.worker.observe.recorder import Revision, Track
from lowercheck.worker.observe.snapshot import Snapshotter
from lowercheck.worker.verify import outputs
from lowercheck.worker.verify.model_state import ModelState

_KEY = "lowercheck_provenance"  # in a graph module's metadata, which passes and copies keep
Quantization = tuple[Track, int]  # a track through PT2E, and how many of its revisions are still float


@dataclass(eq=False)
class Provenance:
    exported: Exported
    state: ModelState  # from before the export
    forward: Callable[..., Any]  # a script may swap it for a while, to export another method
    parts: list[object]
    is_quantized: bool = False  # by PT2E, since that export
    quantization: Quantization | None = None
    runs: list[PassRun] = field(default_factory=list)  # of quantisation

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[int], tuple[()]]:
        return int, ()  # a script may pickle its graph

    def tracks(self) -> tuple[Track, list[Revision]]:
        """The passes that preceded quantisation, and the graphs that followed."""
        if self.quantization:
            track, count = self.quantization
            return Track(None, track.revisions[:count]), track.revisions[count:]
        snapshot = Snapshotter().take(self.exported.program.graph_module, self.exported.program)
        return Track(None, [Revision("torch.export", snapshot, "torch.export")]), []


def of(subject: object) -> Provenance | None:
    module = subject.graph_module if isinstance(subject, ExportedProgram) else subject
    found = module.meta.get(_KEY) if isinstance(module, GraphModule) else None
    return found if isinstance(found, Provenance) else None


def export(step: Step, *, keep_state: bool) -> ExportedProgram:
    model = step.argument(0, "mod")
    if not isinstance(model, torch.nn.Module):
        return step()  # torch will say what is wrong
    state = ModelState([model] if keep_state else [])
    program = step()
    args, kwargs = step.argument(1, "args"), step.argument(2, "kwargs")
    shapes = step.argument(3, "dynamic_shapes")
    if hasattr(shapes, "dynamic_shapes"):  # a collection, which knows the tensors by their identity
        shapes = shapes.dynamic_shapes(model, args, kwargs)
    method = Method(model, *outputs.copied((args, dict(kwargs or {}))), shapes)
    with contextlib.suppress(TypeError, ValueError):  # its `forward` has no signature to go by
        method.dynamic_shapes = dynamic_shapes.by_position(method)
    made = Provenance(Exported(program, method), state, model.forward, _parts(model))
    made.runs = [run for module in model.modules() if (inner := of(module)) for run in inner.runs]
    earlier = of(model)
    if earlier and _interface(program) == _interface(earlier.exported.program):
        # Whatever the script did to the graph meanwhile must keep the model's meaning.
        method.model = earlier.exported.source.model
        if _inputs(made.exported) == _inputs(earlier.exported):
            made = earlier
        else:  # the earlier graphs do not take these
            made = dataclasses.replace(earlier, exported=made.exported, quantization=None)
        if graphs.is_quantized(program) and not graphs.is_quantized(earlier.exported.program):
            made = dataclasses.replace(made, is_quantized=True)
    program.graph_module.meta[_KEY] = made
    return program


def pass_on(given: ExportedProgram, made: ExportedProgram) -> None:
    if origin := of(given):
        made.graph_module.meta[_KEY] = origin


def quantized(
    earlier: Provenance,
    module: GraphModule,
    track: Quantization | None,
    runs: list[PassRun],
    is_for_training: bool,
) -> None:
    if is_for_training:  # which leaves no float model with the same weights
        module.meta.pop(_KEY, None)
        return
    track = earlier.quantization if earlier.is_quantized else track
    module.meta[_KEY] = dataclasses.replace(
        earlier, is_quantized=True, quantization=track, runs=earlier.runs + runs
    )


def restored(programs: Mapping[str, ExportedProgram]) -> tuple[dict[str, Exported], list[str]]:
    """Puts the models back as they were exported. Also says where a graph has to stand in for one."""
    known = {name: found for name, program in programs.items() if (found := of(program))}
    for each in reversed(known.values()):
        each.state.restore()
    changed = {
        name
        for name, each in known.items()
        if each.state.changed_attributes().keys() - {"self.forward"}
        or list(map(id, each.parts)) != list(map(id, _parts(each.exported.source.model)))
    }
    methods, gaps = {}, []
    for name, program in programs.items():
        if name not in known:
            if program.example_inputs is None:
                gaps.append(f"`{name}` was exported elsewhere, and has no example inputs")
                continue
            methods[name] = Exported(program, Method(program, *program.example_inputs))
            gaps.append(f"`{name}` was exported elsewhere, so its graph stands in for the model")
            continue
        exported, forward = known[name].exported, known[name].forward
        method = dataclasses.replace(exported.source)
        if name in changed:
            method.model = exported.program
            gaps.append(
                f"the script changed the model after it exported `{name}`, so the graph stands in for it"
            )
        elif method.model.forward != forward:
            method.method = f"exported as {name}"
            vars(method.model)[method.method] = forward
        methods[name] = Exported(exported.program, method)
    return methods, gaps


def _parts(model: torch.nn.Module) -> list[object]:
    """What a `ModelState` does not put back."""
    return [*model.parameters(), *(module.training for module in model.modules())]


def _inputs(exported: Exported) -> object:
    values = graphs.input_values(exported.program)
    examples = [(tensor.shape, tensor.dtype, tensor.stride()) for tensor in graphs.tensors(exported.inputs())]
    ranges = sorted(map(str, exported.program.range_constraints.values()))
    fixed = [[type(size) is int for size in tensor.shape] for tensor in graphs.tensors(values)]
    return examples, ranges, fixed, exported.program.call_spec.in_spec


def _interface(program: ExportedProgram) -> object:
    dtypes = [tensor.dtype for tensor in graphs.tensors(graphs.input_values(program))]
    return dtypes, len(program.graph_signature.user_inputs), len(program.graph_signature.user_outputs)
