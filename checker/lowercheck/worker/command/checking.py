"""The numeric check of a program that a script has emitted."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import torch
from executorch.exir import ExecutorchProgramManager

from lowercheck.config.plan import Pair
from lowercheck.results import Numerics, Result
from lowercheck.worker import crashes, graphs, memory
from lowercheck.worker.command import float_models, provenance
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.context import Context
from lowercheck.worker.load import samples
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.load.models import Exported
from lowercheck.worker.observe import quantized_edges
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.observer import History
from lowercheck.worker.verify import faults, outputs
from lowercheck.worker.verify.calls import Script
from lowercheck.worker.verify.check import NumericCheck
from lowercheck.worker.verify.model_state import ModelState
from lowercheck.worker.verify.scripting import script_of


@dataclass
class Program:
    emitted: ExecutorchProgramManager
    history: History
    seen: Observations
    result: Result


def check(context: Context, program: Program, pair: Pair, report: Callable[[Numerics], None]) -> Numerics:
    if not pair.pipeline.numerics:
        return Numerics(reason="the config turns the check off")
    try:
        with memory.reused(), torch.no_grad(), program.seen.recorder.paused():
            return _check(context, program, pair, report)
    except Exception as error:
        crashes.raise_if_out_of_memory(error)
        crashes.log(error)
        fault = faults.unchecked(context.ownership, error, None)
        return Numerics(status="failed", reason=fault.reason, faults=[fault])


def _check(context: Context, program: Program, pair: Pair, report: Callable[[Numerics], None]) -> Numerics:
    given, tracks = program.history.given, program.history.tracks
    if any(each.graph_signature.backward_signature for each in given.values()):
        return Numerics(reason="it is a training program, whose outputs are a loss and gradients")
    methods, gaps = provenance.restored(given)
    if len(methods) < len(given):
        return Numerics(reason="; ".join(gaps))
    for name, method in methods.items():
        if not _takes_the_same(program.emitted, name, method):
            return Numerics(reason=f"a pass has changed the inputs of `{name}`, so the model's do not fit it")
    calls = samples.load(context, pair.source.samples, methods, int32=False) if pair.source.samples else []
    models = [
        each.source.model for each in methods.values() if isinstance(each.source.model, torch.nn.Module)
    ]
    with _weights_from_before_the_passes(program.history):
        script = script_of(context.ownership, methods, ModelState(models), calls)
    script.gaps += gaps
    _add_float_outputs(methods, script)
    _put_in_floats(program)
    numbers = NumericCheck(program.seen, pair.pipeline, Model(methods, script))
    for name, each in given.items():
        if (origin := provenance.of(each)) and origin.is_quantized:
            track, later = origin.tracks()
            numbers.before_quantization(name, track)
            track.revisions += later
    numbers.start(tracks)
    return numbers.finish(
        program.emitted, report, lambda run: context.imports.resolve(pair.pipeline.metric or "")(run)
    )


@contextlib.contextmanager
def _weights_from_before_the_passes(history: History) -> Iterator[None]:
    """A team's pass may edit a weight in place, and the model shares it. The history has a copy."""
    edited: dict[torch.Tensor, torch.Tensor] = {}
    for name, track in history.tracks.items():
        held = {**history.given[name].state_dict, **history.given[name].constants}
        for op in track.revisions[0].snapshot.ops:
            live: torch.Tensor = held.get(op.source)
            if (
                type(live) is torch.nn.Parameter
                and isinstance(op.target, torch.Tensor)
                and live is not op.target
            ):
                edited.setdefault(live, live.data)
                live.data = op.target
    try:
        yield
    finally:
        for live, data in edited.items():
            live.data = data


def _add_float_outputs(methods: Mapping[str, Exported], script: Script) -> None:
    """What each call gave before torchao's `quantize_`, if the script used that."""
    models = dict.fromkeys(each.source.model for each in methods.values())
    try:
        floats = {model: found for model in models if (found := float_models.in_floats(model))}
        state = ModelState(floats.values())
        for session in script.sessions:
            state.restore()
            for call in session:
                method = methods[call.method]
                if (model := floats.get(method.source.model)) and method.source.method == "forward":
                    args, kwargs = method.arguments(outputs.copied(call.inputs))
                    call.exact = outputs.numbered(outputs.copied(pytree.tree_leaves(model(*args, **kwargs))))
    except Exception as error:  # the script has changed more than the weights since
        crashes.raise_if_out_of_memory(error)
        crashes.log(error)


def _put_in_floats(program: Program) -> None:
    """So that every graph takes and gives what the model does."""
    seen = program.seen
    seen.final, seen.later = dict(seen.final), dict(seen.later)
    for name, track in program.history.tracks.items():
        in_floats = quantized_edges.of(program.emitted.exported_program(name)).in_floats
        seen.final[name] = in_floats(seen.final[name])
        track.revisions, seen.later[name] = (
            [replace(each, snapshot=in_floats(each.snapshot)) for each in revisions]
            for revisions in (track.revisions, seen.later.get(name, []))
        )


def _takes_the_same(emitted: ExecutorchProgramManager, name: str, method: Exported) -> bool:
    program = emitted.exported_program(name)
    taken = graphs.tensors(graphs.input_values(program))
    examples = graphs.tensors(quantized_edges.of(program).taken(method.inputs()))
    return len(taken) == len(examples) and all(
        (wanted.dtype, wanted.dim()) == (example.dtype, example.dim())
        and all(
            type(size) is not int or size == other
            for size, other in zip(wanted.shape, example.shape, strict=True)
        )
        for wanted, example in zip(taken, examples, strict=True)
    )
