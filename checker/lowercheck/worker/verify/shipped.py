"""The emitted program on ExecuTorch's runtime: as it ships, or with Python standing in for parts of it."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from executorch.exir import ExecutorchProgramManager, schema
from torch import Tensor
from torch.fx import Node

from lowercheck.config.patterns import op_matches
from lowercheck.results import Evidence
from lowercheck.worker import graphs
from lowercheck.worker.compat import emitted, runtime
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.observe import quantized_edges, undelegated
from lowercheck.worker.verify import kernels, outputs
from lowercheck.worker.verify.backend import runtime_of
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.outputs import Buffers, Outputs
from lowercheck.worker.verify.partitions import LoweredGraphs, Partition
from lowercheck.worker.verify.pausing import Misfit, Pause, PausingMethod

_KEPT_INPUTS = 8
SHARED = 2  # the memory that methods have in common, when they share their buffers
_INSTRUCTION = re.compile(r"failed at instruction (?:0:)?(\d+)")


class ShippedProgram:
    def __init__(
        self, manager: ExecutorchProgramManager, lowered: LoweredGraphs, own_kernels: Sequence[str]
    ) -> None:
        """`own_kernels` are the patterns of operators whose kernels the team links itself."""
        self.manager, self.graphs = manager, lowered
        self.plans = {plan.name: plan for plan in manager.executorch_program.execution_plan}
        self.nodes = {name: dict(self._nodes(name)) for name in manager.methods}  # by instruction
        self.partitions = {
            node: lowered.partition(graphs.attribute(node.args[0]))
            for nodes in self.nodes.values()
            for node in nodes.values()
            if graphs.op_name(node.target) == graphs.DELEGATE
        }
        runtimes = {each.lowered.backend_id: each.runtime for each in self.partitions.values()}
        self.devices = {name: device for name, each in runtimes.items() if (device := each.device(name))}
        used = {kernels.name_of(each) for plan in self.plans.values() for each in plan.operators}
        if not used <= runtime.operator_names():
            runtime.add_quantized_kernels()
        present = runtime.operator_names()
        self.kernels = {name: graphs.op_name(op) for name in sorted(used) if (op := kernels.functional(name))}
        self.on_torch = frozenset(
            name
            for name, op in self.kernels.items()
            if name not in present or any(op_matches(pattern, op) for pattern in own_kernels)
        )
        self.inputs_of: dict[Partition, list[list[Any]]] = defaultdict(list)  # what each stand-in was given

    @property
    def stood_in(self) -> list[Partition]:
        """The delegates that the runtime cannot run."""
        return [each for each in self.partitions.values() if each.lowered.backend_id not in self.devices]

    def real(self, on_runner: bool) -> list[Partition]:
        """The delegates that a device runs: a runner's runs them all."""
        every = dict.fromkeys(self.partitions.values())
        return [each for each in every if on_runner or each.lowered.backend_id in self.devices]

    def leeway(self, on_runner: bool) -> float:
        return max((each.runtime.leeway(each.lowered) for each in self.real(on_runner)), default=0)

    @property
    def is_as_emitted(self) -> bool:
        return not self.stood_in and not self.on_torch

    def evidence(self) -> tuple[Evidence, str]:
        """That of its weakest part, and what gave it."""
        if self.is_as_emitted:
            return "ran", " and ".join(dict.fromkeys(self.devices.values())) or "the host runtime"
        simulations = {each.simulation and each.simulation.name for each in self.stood_in}
        # A simulation takes and gives integers, so a rounding on torch leaves it what it is.
        only_round = simulations and all(graphs.is_quantize(self.kernels[name]) for name in self.on_torch)
        if (self.on_torch and not only_round) or None in simulations:
            return "graph", "torch"
        return "simulated", " and ".join(sorted(filter(None, simulations)))

    def give_up_device(self, abort: Aborted, *, is_loading: bool) -> str | None:
        """Stands in from now on for a backend whose device is to blame for the abort, and says why."""
        for name in self.devices:
            if why := runtime_of(name).device_lacks(abort, is_loading=is_loading):
                del self.devices[name]
                return f"{name} {why}"
        return None

    def has_room_for(self, call: Call) -> bool:
        plan = self.plans[call.method]
        return all(
            value.numel() <= math.prod(planned.sizes)
            for key, value in zip(plan.inputs, call.inputs, strict=False)
            if isinstance(planned := plan.values[key].val, schema.Tensor) and isinstance(value, Tensor)
        )

    def load(self) -> "LoadedProgram":
        """From its starting state."""
        if self.is_as_emitted:
            return LoadedProgram(self, emitted.content(self.manager), {})
        return LoadedProgram(self, *self._edited(self.on_torch, spread=False))

    def load_spread(self, on_torch: frozenset[str]) -> "LoadedProgram":
        """For finding out why it is wrong: with these kernels on torch, and a place for every tensor."""
        return LoadedProgram(self, *self._edited(on_torch, spread=True))

    def taken(self, call: Call) -> list[Any]:
        return quantized_edges.of(self.manager.exported_program(call.method)).taken(call.inputs)

    def named(self, method: str, given: list[Any]) -> Outputs:
        program = self.manager.exported_program(method)
        updates = len(given) - len(program.graph_signature.user_outputs)
        results = quantized_edges.of(program).given(given[updates:])
        return outputs.numbered(results) | outputs.updated_inputs(given[:updates])

    def failing_node(self, method: str, abort: Aborted) -> Node | None:
        found = _INSTRUCTION.search(f"{abort}\n{abort.log}")
        nodes = self.nodes[method]
        is_moved = found and int(found[1]) >= len(self.plans[method].chains[0].instructions)
        return nodes.get(0 if is_moved else int(found[1])) if found else None

    def buffers(self, method: str) -> dict[str, Node]:
        """The buffers that have a place in the method's planned memory."""
        program = self.manager.exported_program(method)
        names = program.graph_signature.inputs_to_buffers
        return {
            names[node.name]: node
            for node in program.graph.find_nodes(op="placeholder")
            if node.name in names and getattr(node.meta.get("spec"), "mem_id", None) is not None
        }

    def freezes(self, method: str, buffer: str) -> bool:
        """Whether a delegate holds the buffer as a constant."""
        return any(
            buffer in each.lowered.original_module.graph_signature.buffers and buffer not in each.updates
            for each in self.graphs.partitions(method)
        )

    @functools.cached_property
    def weights(self) -> bytes | None:
        return emitted.external_weights(self.manager)

    @functools.cached_property
    def shares_buffers(self) -> bool:
        places = (node.meta["spec"].mem_id for name in self.nodes for node in self.buffers(name).values())
        return len(self.nodes) > 1 and SHARED in places

    def _nodes(self, method: str) -> Iterator[tuple[int, Node]]:
        """Calls are emitted in the graph's order, among instructions that have no node."""
        plan, program = self.plans[method], self.manager.executorch_program
        alike: dict[str | bytes, list[Node]] = defaultdict(list)
        for node in undelegated.outside(self.manager.exported_program(method).graph_module, tagged=False):
            if graphs.op_name(node.target) == graphs.DELEGATE:
                alike[graphs.attribute(node.args[0]).processed_bytes].append(node)
            elif kernel := kernels.of_node(node):
                alike[kernel].append(node)
        counts = Counter[str | bytes]()
        for index, instruction in enumerate(plan.chains[0].instructions):
            match instruction.instr_args:
                case schema.KernelCall(op_index=operator):
                    key: str | bytes = kernels.name_of(plan.operators[operator])
                case schema.DelegateCall(delegate_index=delegate):
                    key = program.backend_delegate_data[plan.delegates[delegate].processed.index].data
                case _:
                    continue
            if nodes := alike[key]:
                yield index, nodes[counts[key] % len(nodes)]
                counts[key] += 1

    def _edited(
        self, on_torch: frozenset[str], *, spread: bool
    ) -> tuple[emitted.Content, dict[str, PausingMethod]]:
        program, methods = self.manager.executorch_program, {}
        blobs: dict[int, int] = {}  # the new positions of those that stay
        for name, nodes in self.nodes.items():
            plan, pauses, code = self.plans[name], {}, []
            kept = [index for index, each in enumerate(plan.delegates) if each.id in self.devices]
            for index, instruction in enumerate(plan.chains[0].instructions):
                match call := instruction.instr_args:
                    case schema.KernelCall() if kernels.name_of(plan.operators[call.op_index]) in on_torch:
                        pauses[index] = kernels.on_torch(plan, call)
                    case schema.DelegateCall() if call.delegate_index in kept:
                        call = replace(call, delegate_index=kept.index(call.delegate_index))
                    case schema.DelegateCall():
                        pauses[index] = self._standing_in(nodes[index], call)
                code.append(schema.Instruction(call))
            delegates = []
            for delegate in map(plan.delegates.__getitem__, kept):
                position = blobs.setdefault(delegate.processed.index, len(blobs))
                delegates.append(replace(delegate, processed=replace(delegate.processed, index=position)))
            plan = replace(plan, delegates=delegates, chains=[replace(plan.chains[0], instructions=code)])
            methods[name] = PausingMethod(plan, pauses, spread=spread)
        edited = replace(
            program,
            execution_plan=[method.plan for method in methods.values()],
            backend_delegate_data=[program.backend_delegate_data[index] for index in blobs],
        )
        return emitted.serialized(self.manager, edited), methods

    def _standing_in(self, node: Node, call: schema.DelegateCall) -> Pause:
        partition, count = self.partitions[node], len(node.args) - 1
        state: Buffers = {}

        def compute(inputs: list[Any]) -> list[Any]:
            if not partition.simulation and len(self.inputs_of[partition]) < _KEPT_INPUTS:
                self.inputs_of[partition].append(outputs.copied(inputs))
            given = partition.run(inputs, state)
            if partition.keeps_updates:
                state.update(outputs.buffers(given))
            return outputs.results(given)

        return Pause(call.args[:count], call.args[count:], compute)


class LoadedProgram:
    """One load of a program, which keeps its state from call to call."""

    def __init__(
        self, shipped: ShippedProgram, content: emitted.Content, edited: dict[str, PausingMethod]
    ) -> None:
        self._shipped, self._edited = shipped, edited
        self._loaded = runtime.Loaded(content, shipped.weights, shipped.nodes, shared=shipped.shares_buffers)

    def call(self, call: Call) -> Outputs:
        torch.manual_seed(0)
        plan, run = self._shipped.plans[call.method], functools.partial(self._loaded.run, call.method)
        inputs = [
            laid_out(plan.values[key].val, value)
            for key, value in zip(plan.inputs, self._shipped.taken(call), strict=False)
        ]
        edited = self._edited.get(call.method)
        try:
            given = outputs.copied(edited.call(run, inputs) if edited else run(inputs))
        except Misfit as error:
            raise Aborted(f"a delegate disagrees with its call: {error}") from error
        return self._shipped.named(call.method, given)


def laid_out(planned: schema.KernelTypes, value: Any) -> Any:
    """A copy, with its bytes in the order that the program was exported for."""
    if not isinstance(planned, schema.Tensor) or not isinstance(value, Tensor):
        return value
    order = list(planned.dim_order)
    return torch.empty_permuted(value.shape, order, dtype=value.dtype).copy_(value.detach())
