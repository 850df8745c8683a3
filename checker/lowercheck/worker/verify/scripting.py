"""Choosing the calls for a model, once for all its targets, and noting what the model itself gives."""

import contextlib
import itertools
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from lowercheck.config.plan import Tolerance
from lowercheck.ownership import Ownership
from lowercheck.worker import crashes, graphs, locations
from lowercheck.worker.compat.names import FakeTensor, pytree
from lowercheck.worker.load.models import Exported
from lowercheck.worker.observe.snapshot import Snapshotter
from lowercheck.worker.verify import branches, faults, interpreter, outputs, sizes
from lowercheck.worker.verify.calls import Call, Script, address
from lowercheck.worker.verify.compare import Judge
from lowercheck.worker.verify.model_state import ModelState
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import Reference

_ROUNDS = 3


class Refused(Exception):
    """The model itself does not take a call."""


def script_of(
    ownership: Ownership, methods: Mapping[str, Exported], state: ModelState, samples: list[Call]
) -> Script:
    """`state` is of the methods' modules from before their export, and they are left in it."""
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            return _Writer(ownership, methods, state).script(samples)
    finally:
        state.restore()


class _Writer:
    def __init__(self, ownership: Ownership, methods: Mapping[str, Exported], state: ModelState) -> None:
        self._ownership, self._methods, self._state = ownership, methods, state
        self._script = Script(slots={name: {} for name in methods})
        self._modules: dict[str, tuple[nn.Module, str]] = {}
        self._changed: dict[Tensor, Tensor] = {}  # with their start values
        self._attributes: dict[str, list[tuple[str, int]]] = {}  # that any call changed, if only for a while
        self._forgetful = False  # attributes are put back before each call, as in the program
        take = Snapshotter().take
        self._graphs = {name: take(each.program.graph_module, each.program) for name, each in methods.items()}
        for name, each in methods.items():
            for op in interpreter.writable(self._graphs[name]):
                state.watch(op.target)
            if isinstance(each.source.model, nn.Module):
                self._modules[name] = each.source.model, each.source.method
            else:
                self._stand_in(name)

    def script(self, samples: list[Call]) -> Script:
        script = self._script
        examples = [Call(name, each.inputs(), "the example inputs") for name, each in self._methods.items()]
        if not self._add_examples(examples):
            return script
        if self._changed or self._attributes:
            self._add_rounds(examples)
        self._add_samples(samples)
        for example in examples:
            self._add_sizes(example)
        self._find_slots()
        for example in examples:
            self._add_branches(example)
        if not script.start:  # so one load of the program serves all
            script.sessions = [script.calls]
        for number, call in enumerate(script.calls, 1):
            call.number = number
        return script

    def _add_examples(self, examples: list[Call]) -> bool:
        self._state.restore()
        for call in examples:
            try:
                self._call_model(call)
            except Refused as error:
                if not isinstance(self._modules[call.method][0], torch.fx.GraphModule):
                    self._stand_in(call.method)
                    self._script.gaps.append(
                        f"`{call.method}` {error}, so its exported graph stands in for it"
                    )
                    return self._add_examples(examples)
                self._script.faults.append(faults.model_cannot_run(self._ownership, call, error))
                return False
        self._keep(examples)
        return True

    def _add_rounds(self, examples: list[Call]) -> None:
        """Each method in turn, several times, since state shows only in a later call."""
        repeats = 2 if len(examples) > 1 else 1  # another method may clear what one call leaves for the next
        later = [
            Call(call.method, [_varied(value, turn) for value in call.inputs], "the example inputs, shuffled")
            for turn in range(1, _ROUNDS)
            for call in examples
            for _ in range(repeats if turn == _ROUNDS - 1 else 1)
        ]
        for call in later:
            try:
                self._call_model(call, made_up=True)
            except Refused as error:
                self._script.gaps.append(f"`{call.method}` {error} when it is called again")
                break
            self._script.sessions[0].append(call)
        self._changed |= self._state.changed_tensors()
        self._find_dropped_state(self._script.sessions[0])
        for call in examples[1:]:  # an app may begin with any method
            self._try(replace(call, origin="the example inputs, on a fresh program"))

    def _add_samples(self, samples: list[Call]) -> None:
        if not samples:
            return
        self._state.restore()
        for call in samples:
            try:
                self._call_model(call)
            except Refused as error:
                self._script.faults.append(faults.model_cannot_run(self._ownership, call, error))
                return
        self._keep(samples)
        self._find_dropped_state(samples)

    def _find_dropped_state(self, calls: list[Call]) -> None:
        """A program keeps only buffers. Does the model still give the same when it keeps no more?"""
        attributes = dict(self._attributes)
        if self._forgetful or not attributes or len(calls) < 2:
            return
        self._forgetful, differing = True, None
        self._state.restore()
        for call in calls:
            kept = Judge(outputs.without_updates(call.expected), Tolerance())
            with contextlib.suppress(Refused):
                self._call_model(call)
            if not kept.agrees(call.expected):
                differing = differing or call
        if differing:
            self._script.faults.append(faults.dropped_state(self._ownership, attributes, differing))
        self._forgetful = differing is not None

    def _add_sizes(self, example: Call) -> None:
        source, program = self._methods[example.method].source, self._methods[example.method].program
        declared = sizes.declared_by_tensor((*source.args, *source.kwargs.values()), source.dynamic_shapes)
        for end in sizes.Sizes(self._ownership, example, program, declared).ends():
            gap = next((gap for call, gap in end.calls if self._try(call)), end.refused)
            self._script.gaps += [gap] if gap else []

    def _add_branches(self, example: Call) -> None:
        found = list(filter(branches.is_branch, self._graphs[example.method].everything))
        if not found:
            return
        script = self._script
        reference = Reference(self._graphs, script.slots, script.start)
        paths = {
            branches.path_of(reference.last_of(session[: index + 1]))
            for session in script.sessions
            for index, call in enumerate(session)
            if call.method == example.method
        }
        for words, inputs in itertools.islice(branches.variations(example.inputs), branches.MAX_TRIES):
            call = replace(example, inputs=inputs, origin=words)
            path = branches.path_of(reference.last_of([call]))
            is_new = path not in paths if len(paths) < branches.MAX_PATHS else path - set().union(*paths)
            if path and is_new and self._try(call):
                paths.add(path)
        module = self._methods[example.method].program.graph_module
        nodes = [node for node in graphs.all_nodes(module) if graphs.op_name(node.target) == "cond"]
        for op, node in zip(found, nodes, strict=False):
            for side in {True, False} - {side for path in paths for key, side in path if key == op.key}:
                where = locations.near_node(self._ownership, node)
                place = f"at {where.file}:{where.line}" if where.file else f"in `{example.method}`"
                script.gaps.append(
                    f"no input was found for the {str(side).lower()} side of the branch {place}"
                )

    def _find_slots(self) -> None:
        script, values = self._script, list(self._changed.values())
        script.places = {
            place: slot for slot, tensor in enumerate(self._changed) if (place := address(tensor))
        }
        for name, snapshot in self._graphs.items():
            slots = script.slots[name] = script.slots_in(name, snapshot)
            script.start |= {slot: values[slot] for slot in slots.values()}
            program = self._methods[name].program
            sources = {spec.arg.name: spec.target for spec in program.graph_signature.input_specs}
            for node in program.graph.find_nodes(op="placeholder"):
                if (slot := slots.get(sources[node.name] or "")) is not None:
                    writer = next((user for user in node.users if graphs.mutates(user.target)), None)
                    if writer or slot not in script.written_at:
                        script.written_at[slot] = locations.near_node(self._ownership, writer or node)

    def _try(self, call: Call) -> bool:
        """Makes a made-up call a session of its own, if the model takes it."""
        self._state.restore()
        try:
            self._call_model(call, made_up=True)
        except Refused:
            return False
        self._keep([call])
        return True

    def _keep(self, session: list[Call]) -> None:
        self._script.sessions.append(list(session))
        self._changed |= self._state.changed_tensors()

    def _stand_in(self, name: str) -> None:
        module = self._methods[name].program.module(check_guards=False)
        self._modules[name] = module, "forward"
        self._state.include(module)

    def _call_model(self, call: Call, *, made_up: bool = False) -> None:
        module, name = self._modules[call.method]
        if self._forgetful:
            self._state.restore(buffers=False)
        inputs = outputs.copied(call.inputs)
        args, kwargs = self._methods[call.method].arguments(inputs)
        torch.manual_seed(0)
        with _refusing(quietly=made_up), self._state.noting_assignments():
            entry: Callable[..., Any] = module if name == "forward" else getattr(module, name)
            given = outputs.numbered(outputs.copied(pytree.tree_leaves(entry(*args, **kwargs))))
        self._attributes |= self._state.changed_attributes()
        if any(isinstance(value, FakeTensor) for value in given.values()):
            raise Refused("returns a tensor that export left behind")
        example = next((each for each in self._script.calls if each.method == call.method), call)
        if made_up and _is_finite(example.expected) and not _is_finite(given):
            raise Refused("gives NaN or infinity")
        if not all(map(outputs.same, graphs.tensors(inputs), graphs.tensors(call.inputs))):
            given |= outputs.updated_inputs(outputs.written(inputs))
        call.expected = given


@contextlib.contextmanager
def _refusing(*, quietly: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        crashes.raise_if_out_of_memory(error)
        if not quietly:
            traceback.print_exc()
        raise Refused(f"raises {crashes.brief(error)}") from error


def _varied(value: Any, turn: int) -> Any:
    """Other values of the same kind, so that a state that is merely overwritten shows too."""
    if not isinstance(value, Tensor) or not value.dim():
        return value
    if value.is_floating_point() and not value.any():  # zeros would leave most state as it was
        return torch.empty_like(value).uniform_(generator=torch.Generator().manual_seed(turn))
    shuffled = torch.empty_like(value).copy_(value.roll(turn, -1))
    return shuffled * 0.75**turn if value.is_floating_point() else shuffled


def _is_finite(values: Outputs) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in graphs.tensors(outputs.results(values)))
