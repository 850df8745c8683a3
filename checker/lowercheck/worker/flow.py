"""The steps of an export, as a team's script has them. A reproducer holds a copy of those that it needs.

So they know nothing of the observer, and import lowercheck's other code only name by name.
"""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Required, TypedDict

import torch
from executorch.exir import (
    EdgeCompileConfig,
    EdgeProgramManager,
    ExecutorchBackendConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import Quantizer

from lowercheck.worker.compat.names import OpOverload, decompositions, edge_config, pytree
from lowercheck.worker.load.models import RegistrationError

Call = tuple[tuple[Any, ...], dict[str, Any]]


class Recipe(TypedDict, total=False):
    """What a backend's `lower.recipe` returns, and a team's own."""

    partitioner: Required[list[Partitioner]]
    quantizer: Quantizer
    edge_config: EdgeCompileConfig
    emit_config: ExecutorchBackendConfig
    passes: list[Any]


def operators(names: Iterable[str], root: Any = torch.ops) -> list[OpOverload]:
    found = []
    for name in names:
        parts = name.split(".")
        try:
            found.append(functools.reduce(getattr, parts if len(parts) > 2 else [*parts, "default"], root))
        except AttributeError:
            raise RegistrationError(
                f"the config names the operator {name}, which torch does not know"
            ) from None
    return found


def decomposed(program: ExportedProgram, names: Sequence[str]) -> ExportedProgram:
    for name in names:
        if not decompositions(operators([name])):
            raise RegistrationError(f"torch has no decomposition of {name}")
    return program.run_decompositions(decompositions(operators(names)))


def quantized(
    program: ExportedProgram, quantizer: Quantizer, calls: Iterable[Call], example: Call, **export: Any
) -> ExportedProgram:
    observed = prepare_pt2e(program.module(check_guards=False), quantizer)
    for call in calls:
        # A model may write to its inputs.
        args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, call)
        observed(*args, **kwargs)
    return torch.export.export(convert_pt2e(observed), *example, **export)


def lowered(programs: Mapping[str, ExportedProgram], recipe: Recipe, **edge: Any) -> EdgeProgramManager:
    edge = {name: operators(value) if isinstance(value, tuple) else value for name, value in edge.items()}
    config = edge_config(recipe.get("edge_config"), **edge)
    return to_edge_transform_and_lower(
        programs, recipe.get("passes") or None, recipe["partitioner"], compile_config=config
    )


def emitted(
    edge: EdgeProgramManager,
    recipe: Recipe,
    initialize_mutable_buffers: bool = False,
    share_mutable_buffers: bool = False,
    **fields: Any,
) -> ExecutorchProgramManager:
    config = dataclasses.replace(recipe.get("emit_config") or ExecutorchBackendConfig(), **fields)
    if initialize_mutable_buffers:
        signatures = [edge.exported_program(name).graph_signature for name in edge.methods]
        updated = {buffer for each in signatures for buffer in each.buffers_to_mutate.values()}
        names = [
            name
            for each in signatures
            for name, buffer in each.inputs_to_buffers.items()
            if buffer in updated
        ]
        config.passes = [*config.passes, InitializedMutableBufferPass(names)]
    if share_mutable_buffers:
        planners = config.memory_planning_pass = copy.deepcopy(config.memory_planning_pass)
        for planner in planners.values() if isinstance(planners, dict) else [planners]:
            planner.share_mutable_buffers = True
    return edge.to_executorch(config)
