"""The two real runtimes on this machine: Arm's TOSA reference model, and ExecuTorch's host runtime."""

import functools
import importlib.machinery
import importlib.util
import sys
from typing import Any

import numpy
import torch
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.sym_shape_eval_pass import ConstraintBasedSymShapeEvalPass

from lowercheck.ownership import SITE
from lowercheck.worker.compat import runtime
from lowercheck.worker.verify.interpreter import Unrunnable


def run_tosa(graph: bytes, layers: list[Any], lowered: Any, inputs: list[Any]) -> list[Any]:
    """`layers` is filled with the int8 tensors that the graph computes on its way."""
    try:
        _prefer_installed("tosa")
        from lowercheck.worker.verify import reference_model
    except ImportError as error:
        raise Unrunnable(
            "the TOSA reference model is not installed: pip install 'executorch[ethos-u]'"
        ) from error
    program = lowered.original_module
    declared = _declared_inputs(program)
    if not all(isinstance(value, torch.Tensor) for value in inputs) or _is_dynamic(declared):
        raise Unrunnable("the TOSA reference model needs static shapes")
    arrays = [
        _array(value.permute(_memory_order(like))) for value, like in zip(inputs, declared, strict=True)
    ]
    results, inner = reference_model.run(graph, arrays)
    if not layers:  # later runs only look for a pass to blame
        layers += map(torch.from_numpy, inner)
    kinds = [spec.kind.name for spec in program.graph_signature.output_specs]
    nodes = program.graph.output_node().args[0]
    wanted = [node.meta["val"] for node, kind in zip(nodes, kinds, strict=True) if kind == "USER_OUTPUT"]
    if len(results) == len(nodes):
        results = [result for result, kind in zip(results, kinds, strict=True) if kind == "USER_OUTPUT"]
    if len(results) != len(wanted):
        raise Unrunnable(f"the TOSA graph has {len(results)} outputs where its partition has {len(wanted)}")
    return [_tensor(result, like) for result, like in zip(results, wanted, strict=True)]


def run_on_host(lowered: Any, inputs: list[Any]) -> list[Any]:
    declared = _declared_inputs(lowered.original_module)
    laid_out = [
        value.contiguous(
            memory_format=torch.channels_last
            if _memory_order(like) == [0, 2, 3, 1]
            else torch.contiguous_format
        )
        if isinstance(value, torch.Tensor)
        else value
        for value, like in zip(inputs, declared, strict=True)
    ]
    return runtime.run(lowered.buffer(memory_planning=_plan_at_upper_bounds), laid_out)


@functools.cache
def _prefer_installed(package: str) -> None:
    """A team that targets TOSA may well have a module of that name, which has done its work by now."""
    if (spec := importlib.machinery.PathFinder.find_spec(package, list(SITE))) and spec.loader:
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])


def _declared_inputs(program: Any) -> list[Any]:
    names = program.graph_signature.user_inputs  # a property that walks the whole signature
    return [node.meta["val"] for node in program.graph.nodes if node.name in names]


def _plan_at_upper_bounds(module: Any) -> Any:
    ConstraintBasedSymShapeEvalPass()(module)
    return MemoryPlanningPass()(module)


def _is_dynamic(values: list[Any]) -> bool:
    return any(type(size) is not int for value in values for size in value.shape)


def _memory_order(like: Any) -> list[int]:
    """A delegate sees a tensor's bytes, which are in another order if it is channels-last or transposed."""
    return list(range(like.dim())) if like.is_contiguous() else list(like.dim_order())


def _array(tensor: Any) -> Any:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _tensor(array: Any, like: Any) -> Any:
    if like.dtype == torch.bfloat16:  # numpy has no such type
        tensor = torch.from_numpy(numpy.array(array).view(numpy.uint16)).view(like.dtype)
    else:
        tensor = torch.from_numpy(numpy.array(array)).to(like.dtype)
    order = _memory_order(like)
    return tensor.reshape([like.shape[axis] for axis in order]).permute(
        [order.index(axis) for axis in range(like.dim())]
    )
