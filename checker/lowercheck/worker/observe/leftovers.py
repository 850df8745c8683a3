"""From the partitioner's graph and the final program to a pair's leftovers, partitions and steps."""

import math
import re
from collections import Counter
from collections.abc import Container

import msgspec
from torch.export import ExportedProgram
from torch.fx import Node

from lowercheck.ownership import Ownership
from lowercheck.results import NO_REASON, Leftover, Result, Step
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe import kernels, undelegated
from lowercheck.worker.observe.observations import REASON

_INDEX = "lowercheck_leftover"  # in a node's metadata
_NO_PARTITIONER = "no partitioner was given this method"


class Leftovers:
    """Causes are read from the partitioner's graph, which is there even if the backend then crashes.

    The final program has the last word on what is left.
    """

    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._calls: list[Leftover] = []  # one for each node; `cause` indexes this list

    def partitioned(self, method: str, tagged: ExportedProgram) -> list[int]:
        """Returns the calls that were left out. A second partitioner of one backend has the last word."""
        nodes = graphs.all_nodes(tagged.graph_module)
        for node in nodes:
            if (earlier := node.meta.pop(_INDEX, None)) is not None:
                node.meta.setdefault(REASON, self._calls[earlier].reason)
        left = self._add(method, tagged, tagged=True)
        for node in nodes:
            node.meta.pop(REASON, None)
        return sorted(node.meta[_INDEX] for node in left)

    def _add(self, method: str, program: ExportedProgram, *, tagged: bool) -> set[Node]:
        """Returns the program's leftover nodes, those that were already known included."""
        leftovers = undelegated.classified(program, tagged=tagged)
        new = [leftover for leftover in leftovers if _INDEX not in leftover.node.meta]
        for leftover in new:
            leftover.node.meta[_INDEX] = len(self._calls)
            self._calls.append(self._describe(method, leftover.node))
        for leftover in new:
            call = self._calls[leftover.node.meta[_INDEX]]
            call.role, call.cause = leftover.role, leftover.cause and leftover.cause.node.meta[_INDEX]
        return {leftover.node for leftover in leftovers}

    def finish(
        self, result: Result, programs: dict[str, ExportedProgram], backends: dict[str, str | None]
    ) -> None:
        """`backends` has that of each method's first partitioner."""
        present: list[int] = []
        harmless: Counter[str] = Counter()
        result.steps, result.delegated_ops = [], 0
        for call in self._calls:
            call.taken_by = None
        for method, program in programs.items():
            leftovers = self._add(method, program, tagged=False)
            for node in undelegated.outside(program.graph_module, tagged=False):
                if graphs.op_name(node.target) == graphs.DELEGATE:
                    present += self._partition(result, method, node, backends.get(method))
                elif node in leftovers:
                    present.append(node.meta[_INDEX])
                    result.steps.append(Step(method=method, leftover=present[-1]))
                else:
                    harmless[graphs.op_name(node.target)] += 1
        ids = self.group(result, present, unpartitioned=programs.keys() - backends)
        for step in result.steps:
            step.leftover = None if step.leftover is None else ids[step.leftover]
        result.harmless = dict(sorted(harmless.items()))
        result.partitions = sum(step.backend is not None for step in result.steps)
        result.total_ops = result.delegated_ops + sum(
            leftover.count for leftover in result.leftovers if not graphs.is_quantize(leftover.op)
        )

    def _partition(self, result: Result, method: str, call: Node, backend: str | None) -> list[int]:
        """Returns the leftovers that a later backend of a chain took."""
        lowered = graphs.attribute(call.args[0])
        nodes = list(undelegated.outside(lowered.original_module.graph_module, tagged=False))
        taken = [node.meta[_INDEX] for node in nodes if _INDEX in node.meta]
        for index in taken:
            self._calls[index].taken_by = lowered.backend_id
        real = [node for node in nodes if not undelegated.is_bookkeeping(node)]
        ops = Counter(name for node in real if not graphs.is_quantize(name := graphs.op_name(node.target)))
        result.delegated_ops += 0 if taken and lowered.backend_id != backend else ops.total()
        inputs = [node.meta.get("val") for node in call.all_input_nodes]
        step = Step(method=method, backend=lowered.backend_id, ops=dict(sorted(ops.items())))
        step.bytes_in, step.bytes_out = _bytes(inputs), _bytes(call.meta.get("val"))
        result.steps.append(step)
        return taken

    def _describe(self, method: str, node: Node) -> Leftover:
        wrapped = graphs.op_name(node.target).startswith("auto_functionalized")
        target = node.args[0] if wrapped else node.target
        op = graphs.op_name(target)
        kernel, library = kernels.kernel_of(target)
        return Leftover(
            op=op,
            reason=_reason(node),
            tensors=graphs.signature(node),
            arguments=graphs.plain_arguments(node),
            module=locations.module_path(node),
            method=method,
            call=_call(node, op),
            kernel=kernel,
            kernel_library=library,
            **locations.near_node(self._ownership, node).fields(),
        )

    def group(self, result: Result, present: list[int], unpartitioned: Container[str] = ()) -> dict[int, int]:
        """Sets the result's leftovers, merging the calls that read alike. Returns each call's leftover id."""
        groups: dict[bytes, Leftover] = {}
        ids: dict[int, int] = {}
        result.leftovers = []
        order = {"cause": 0, "knock-on": 1, "quantize": 2}
        for index in sorted(present, key=lambda index: order[self._calls[index].role]):
            call = msgspec.structs.replace(self._calls[index])
            call.reason = call.reason or (_NO_PARTITIONER if call.method in unpartitioned else NO_REASON)
            call.cause = None if call.cause is None else ids.get(call.cause)
            if call.cause is None:
                call.role = "cause"
            elif call.role == "quantize":  # an inserted node has no place of its own
                beside = result.leftovers[call.cause]
                call.file, call.line, call.module, call.call = beside.file, beside.line, beside.module, None
                call.library_file, call.library_line = beside.library_file, beside.library_line
            key = msgspec.json.encode(msgspec.structs.replace(call, tensors="", arguments=""))
            if key in groups:
                groups[key].count += 1
            else:
                call.id, groups[key] = len(groups), call
                result.leftovers.append(call)
            ids[index] = groups[key].id
        return ids


def _reason(node: Node) -> str:
    """The backend's words, without the node names that change from one edit to the next."""
    reason = " ".join(node.meta.get(REASON, "").split())
    reason = re.sub(
        r"<(?:Edge)?OpOverload: ([\w.]+)>(: schema = \S+\(.*?\) -> (\(.*?\)|[\w\[\]()!]+))?", r"\1", reason
    )
    for other in (node, *node.all_input_nodes):
        if other.op == "call_function" and "_" in other.name:
            name = graphs.op_name(other.target)
            reason = re.sub(rf"(?<![\w.]){re.escape(other.name)}(?![\w]|\.\w)", name, reason)
    return reason


def _call(node: Node, op: str) -> str | None:
    """What the user called, if that is another operator."""
    torch_fn = node.meta.get("torch_fn")
    if not torch_fn:
        return None
    called = torch_fn[1].partition(".")[2] or torch_fn[1]
    bare = called.partition(".")[0].strip("_")
    own = op.split(".")[min(1, op.count("."))].strip("_").removesuffix("_copy")
    return None if bare.removesuffix("_copy") == own else called


def _bytes(values: object) -> int | None:
    total = 0
    for tensor in graphs.tensors(values):
        sizes = [most for _, most in map(graphs.size_range, tensor.shape) if most is not None]
        if len(sizes) < tensor.dim():
            return None
        total += math.prod(sizes) * tensor.element_size()
    return total
