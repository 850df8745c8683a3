"""A TOSA delegate is simulated: its serialised graph runs on Arm's reference model."""

import functools
import importlib
from types import MappingProxyType, ModuleType
from typing import Any

import numpy
import torch
from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch import Tensor
from torch.export import ExportedProgram

from lowercheck.backends.tosa import shapes
from lowercheck.backends.tosa.tools import find_tool
from lowercheck.cache.digests import digest
from lowercheck.worker import graphs, sharing
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.load.fingerprint import tree_text
from lowercheck.worker.observe.observations import Delegate
from lowercheck.worker.verify.backend import Runtime, Simulation


class Tosa(Runtime):
    passes_that_change_meaning = MappingProxyType(
        {"NormalizeDelegateIOLayoutPass": "its inputs and outputs are in memory order"}
    )

    def device(self, backend_id: str) -> str | None:
        return None

    def simulation(self, lowered: LoweredBackendModule, delegate: Delegate | None) -> Simulation | None:
        if not (delegate and delegate.serialized and (model := _reference_model())):
            return None
        if _is_dynamic(lowered.original_module) and not find_tool("infer_shapes"):
            return None
        run = functools.partial(_simulate, model, delegate.serialized, lowered.original_module)
        return Simulation("the TOSA reference model", "TOSA serialisation", run)

    def keeps_updates(self, lowered: LoweredBackendModule) -> bool:
        return False


RUNTIME = Tosa()


def _simulate(
    model: ModuleType, graph: bytes, program: ExportedProgram, inputs: list[Any], layers: list[Tensor]
) -> list[Tensor]:
    arrays = [
        _array(value.permute(_memory_order(like)))
        for value, like in zip(inputs, graphs.input_values(program), strict=True)
        if isinstance(value, Tensor)
    ]
    if _is_dynamic(program):
        graph = shapes.resolved(graph, [array.shape for array in arrays])
    key = digest(tree_text([digest(graph), arrays]).encode())  # Arm's targets often make the same graph
    if not (ran := sharing.find(key)):
        sharing.leave(key, ran := model.run(graph, arrays))
    results, inner = ran
    layers += map(torch.from_numpy, inner)
    kinds = [spec.kind.name for spec in program.graph_signature.output_specs]
    nodes = program.graph.output_node().args[0]
    wanted = [node.meta["val"] for node, kind in zip(nodes, kinds, strict=True) if kind == "USER_OUTPUT"]
    if len(results) == len(nodes):
        results = [result for result, kind in zip(results, kinds, strict=True) if kind == "USER_OUTPUT"]
    if len(results) != len(wanted):
        raise Aborted(f"the TOSA graph has {len(results)} outputs where its partition has {len(wanted)}")
    return [_tensor(result, like) for result, like in zip(results, wanted, strict=True)]


def _is_dynamic(program: ExportedProgram) -> bool:
    declared = graphs.input_values(program)
    return any(type(size) is not int for like in declared for size in getattr(like, "shape", ()))


@functools.cache
def _reference_model() -> ModuleType | None:
    try:
        return importlib.import_module("lowercheck.backends.tosa.reference_model")
    except ImportError:
        return None


def _memory_order(like: Tensor) -> list[int]:
    """A delegate sees a tensor's bytes, which are in another order if it is channels-last or transposed."""
    return list(range(like.dim())) if like.is_contiguous() else list(like.dim_order())


def _array(tensor: Tensor) -> numpy.ndarray:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _tensor(array: numpy.ndarray, like: Tensor) -> Tensor:
    if like.dtype == torch.bfloat16:  # numpy has no such type
        tensor = torch.from_numpy(numpy.array(array).view(numpy.uint16)).view(like.dtype)
    else:
        tensor = torch.from_numpy(numpy.array(array)).to(like.dtype)
    order = _memory_order(like)
    if all(type(size) is int for size in like.shape):
        tensor = tensor.reshape([like.shape[axis] for axis in order])
    return tensor.permute([order.index(axis) for axis in range(like.dim())])
