"""Nearby arguments for an operator that a backend refuses, and the exported graph with them in place."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

from lowercheck.ownership import Ownership
from lowercheck.results import Edit, Result
from lowercheck.worker import graphs, locations
from lowercheck.worker.compat.names import OpOverload
from lowercheck.worker.load.models import Exported, RegistrationError
from lowercheck.worker.observe.snapshot import Snapshotter
from lowercheck.worker.verify import interpreter, outputs
from lowercheck.worker.verify.compare import distance, peak_of

aten = torch.ops.aten
# These are one argument in a model's code, and several operators in its graph.
_UPSAMPLING = {"nearest": aten.upsample_nearest2d.vec, "bilinear": aten.upsample_bilinear2d.vec}
_EITHER = (False, True)
_VALUES: dict[str, tuple[bool | str, ...]] = {
    "align_corners": _EITHER,
    "approximate": ("none", "tanh"),
    "ceil_mode": _EITHER,
    "count_include_pad": _EITHER,
}
_PADDING = ("constant", "replicate", "reflect")
_AXIS_BY_AXIS = ("sum", "mean", "amax", "amin")


def nearby(ownership: Ownership, methods: Mapping[str, Exported], result: Result) -> list[Edit]:
    """For the calls on each line that the backend had trouble with."""
    troubles = [*result.leftovers, *result.refused, *filter(None, [result.error])]
    places = set(map(locations.of_located, troubles))
    found = {
        (where, graphs.op_name(node.target), argument, value): None
        for node in (_calls(methods) if places else ())
        if (where := locations.of_node(ownership, node)) in places
        for argument, value in _alternatives(node)
    }
    return [Edit(op=op, argument=name, value=value, **where.fields()) for where, op, name, value in found]


def apply(ownership: Ownership, methods: Mapping[str, Exported], edits: Sequence[Edit]) -> float:
    """Returns how far the outputs move on the example inputs, as a share of their peak."""
    before = _outputs(methods)
    for edit in edits:
        nodes = [
            node
            for node in _calls(methods)
            if graphs.op_name(node.target) == edit.op
            and _is_at(locations.of_node(ownership, node), edit)
            and (edit.argument, edit.value) in _alternatives(node)
        ]
        if not nodes:
            raise RegistrationError("no call is left for this edit")
        for node in nodes:
            _edit(node, edit)
    for method in methods.values():
        for module in graphs.graph_modules(method.program.graph_module):
            module.recompile()
    pairs = zip(before, _outputs(methods), strict=True)
    shares = (float(distance(old, new).max()) / (peak_of(old) or 1) for old, new in pairs if old.numel())
    return min(max(shares, default=0.0), 1e9)


def _alternatives(node: Node) -> Iterator[tuple[str, bool | str]]:
    given, name = graphs.arguments(node), graphs.op_name(node.target)
    if "dim" in given and isinstance(node.meta.get("val"), torch.Tensor):
        if given.get("keepdim") is False:
            yield "keepdim", True
        if name.split(".")[1] in _AXIS_BY_AXIS and len(_axes(node)) > 1:
            yield "dim", Edit.AXIS_BY_AXIS
    if "upsample" in name and "2d" in name and name.endswith(".vec"):
        yield from (("mode", mode) for mode, op in _UPSAMPLING.items() if op is not node.target)
    for argument, values in ({"mode": _PADDING} if node.target is aten.pad.default else _VALUES).items():
        yield from ((argument, one) for one in values if given.get(argument, one) not in (one, None))


def _edit(node: Node, edit: Edit) -> None:
    """The node stays as the last step, since the program's signature may know it by name."""
    target, given = node.target, graphs.arguments(node)
    if edit.argument in ("keepdim", "dim"):
        axes, kept, source = _axes(node), given["keepdim"], next(iter(given))
        steps = [[axis] for axis in axes] if edit.argument == "dim" else [given["dim"]]
        for dim in steps[:-1] if kept else steps:
            with node.graph.inserting_before(node):
                step = node.graph.node_copy(node)
            _become(step, target, given | {"dim": dim, "keepdim": True})
            given[source] = step
        last = {"dim": steps[-1]} if kept else {"self": given[source], "dim": axes}
        target, given = target if kept else aten.squeeze.dims, given | last
    elif edit.value in _UPSAMPLING:
        target, given = _UPSAMPLING[str(edit.value)], {"align_corners": False} | given
    else:
        given |= {edit.argument: edit.value} | ({"value": None} if edit.argument == "mode" else {})
    shapes = graphs.tensor_types(node.meta["val"])
    _become(node, target, given)
    if graphs.tensor_types(node.meta["val"]) != shapes:
        raise RegistrationError("it changes the shape of the result")


def _become(node: Node, target: OpOverload, given: Mapping[str, Any]) -> None:
    declared = graphs.declared_arguments(target)
    node.target = target
    node.args = tuple(given[one.name] for one in declared if not one.kwarg_only)
    node.kwargs = {one.name: given[one.name] for one in declared if one.kwarg_only}
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda other: other.meta["val"])
    with node.all_input_nodes[0].meta["val"].fake_mode:
        node.meta["val"] = target(*args, **kwargs)
    node.meta.pop("tensor_meta", None)


def _axes(node: Node) -> list[int]:
    dim, rank = graphs.arguments(node)["dim"], node.all_input_nodes[0].meta["val"].dim()
    return [dim] if isinstance(dim, int) else list(dim or range(rank))


def _calls(methods: Mapping[str, Exported]) -> list[Node]:
    nodes = (node for method in methods.values() for node in graphs.all_nodes(method.program.graph_module))
    return list(filter(graphs.is_call, nodes))


def _is_at(where: locations.Location, edit: Edit) -> bool:
    """A call with no line of the user's has since been given the config's."""
    place = locations.of_located(edit)
    return where == place or (where.file is None and where[2:] == place[2:])


def _outputs(methods: Mapping[str, Exported]) -> list[torch.Tensor]:
    found = []
    for method in methods.values():
        snapshot = Snapshotter().take(method.program.graph_module, method.program)
        found += graphs.tensors(outputs.results(interpreter.run(snapshot, method.inputs())))
    return found
