"""Vulkan's reasons, its patterns, its list of passes, and its last graph."""

import functools
import math
import subprocess
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from executorch.backends.vulkan.serialization.vulkan_graph_builder import VkGraphBuilder
from executorch.backends.vulkan.serialization.vulkan_graph_schema import VkGraph
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node

from lowercheck.backends.vulkan import serialized
from lowercheck.worker import graphs
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.compat.partitioning import note_reason
from lowercheck.worker.compat.passes import pass_name, pass_owner
from lowercheck.worker.compat.patching import find, wrap, wrap_attribute
from lowercheck.worker.observe.observations import Observations

PACKAGE = "executorch.backends.vulkan"
_REFUSED = (
    "It cannot read the number {} in a call of {}, which this release writes as JSON does.\n"
    "Use a finite number, such as torch.finfo(dtype).min, or ExecuTorch 1.5.1 or later.\n"
    "scaled_dot_product_attention holds such a number, so write attention with matmul and softmax."
)


def patterns() -> dict[str, Any]:
    return find(f"{PACKAGE}.patterns.pattern_registry:fusable_patterns")


def build_pattern_graphs() -> None:
    """Once. The registry holds the functions from under their own caches."""
    for entry in patterns().values():
        if entry.get_graphs_fn and not isinstance(entry.get_graphs_fn, functools.partial):
            with (
                torch.random.fork_rng(devices=[]),
                mock.patch.object(torch, "randn", wraps=torch.randn) as randn,
            ):
                built = entry.get_graphs_fn()
            entry.get_graphs_fn = functools.partial(_as_if_built, built, randn.call_args_list)


def _as_if_built(built: Any, draws: list[Any]) -> Any:
    """The same random numbers are drawn, or a script's next model would get other weights."""
    for args, kwargs in draws:
        torch.randn(*args, **kwargs)
    return built


def observe(seen: Observations) -> None:
    recorder, built = seen.recorder, list[Graph]()

    def skipped(stock: Callable[..., Any], self: object, node: Node, reason: str) -> None:
        note_reason(node, reason)

    def apply_passes(stock: Callable[..., Any], program: ExportedProgram, passes: list[Any]) -> Any:
        for entry in passes:
            run = functools.partial(stock, program, [entry])
            program = recorder.observe(pass_name(entry), pass_owner(entry), program, run)
        return program

    def replace(
        name: str, stock: Callable[..., Any], program: ExportedProgram, module: GraphModule, match: Any
    ) -> Any:
        run = functools.partial(stock, program, module, match)
        return recorder.observe(name, stock, module, run, kind="pattern", program=program)

    def build_graph(stock: Callable[..., VkGraph], self: VkGraphBuilder) -> VkGraph:
        seen.heard_from.add("vulkan")
        for node in filter(graphs.is_call, self.program.graph.nodes):
            claimed = seen.current is None or graphs.op_name(node.target) in seen.current.claimed
            if reason := _refusal(node, claimed, self.downcast_64_bit):
                seen.refuse(node, reason)
        graph = stock(self)
        built[:] = [self.program.graph]
        if seen.current:
            seen.current.serialized = serialized.read(seen.ownership, self, graph)
        return graph

    def serialize(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nodes = built.pop().nodes if built else ()  # the observer reports a hook that stayed silent
        try:
            return stock(*args, **kwargs)
        except subprocess.CalledProcessError as error:
            for node in nodes:  # a crash takes its line from the `node` in hand
                if (number := _not_finite(node)) is not None:
                    error.cmd, error.output = "flatc", _REFUSED.format(number, graphs.op_name(node.target))
                    break
            raise

    for name, entry in patterns().items():
        if entry.create_replacement_fn:
            wrap_attribute(entry, "create_replacement_fn", functools.partial(replace, name))
    with recorder.paused():
        build_pattern_graphs()
    wrap(f"{PACKAGE}.partitioner.vulkan_partitioner:VulkanSupportedOperators.log_skip", skipped)
    wrap(f"{PACKAGE}.vulkan_preprocess:apply_passes", apply_passes)
    wrap(f"{PACKAGE}.serialization.vulkan_graph_builder:VkGraphBuilder.build_graph", build_graph)
    wrap(f"{PACKAGE}.vulkan_preprocess:serialize_vulkan_graph", serialize)


def _not_finite(node: Node) -> float | None:
    given = pytree.tree_leaves((node.args, node.kwargs))
    return next((one for one in given if isinstance(one, float) and not math.isfinite(one)), None)


def _refusal(node: Node, claimed: bool, downcasts: bool) -> str | None:
    """The partitioner claims the nodes near a pattern without these checks."""
    registry = find(f"{PACKAGE}.op_registry:vulkan_supported_ops")
    target = node.target
    features = registry.get(target) or (hasattr(target, "name") and registry.get(target.name()))
    if not features:
        # The registry lists what the partitioner may take, not all that the backend's passes make.
        return None if getattr(target, "namespace", None) == "et_vk" else "no operator implementation"
    if not graphs.tensors(node.meta.get("val")):
        return None
    valid, reason = features.check_dtypes(node)
    valid = valid or (downcasts and _takes_as_float32(features, node))
    # Where the backend's own fusion packs integer weights, the entry's dtypes describe only activations.
    if not valid and (claimed or not features.supports_prepacking):
        return str(reason)
    return None if features.are_node_inputs_supported_fn(node) else "op args not supported"


def _takes_as_float32(features: Any, node: Node) -> bool:
    """Whether its dtypes are valid once float64 is serialised as float32."""
    utilities = find(f"{PACKAGE}.utils:")
    widened = (
        utilities.DtypeSetList(
            [each | {torch.float64} if torch.float32 in each else each for each in sets.vals]
        )
        for sets in (features.inputs_dtypes, features.outputs_dtypes)
    )
    return utilities.check_node_dtypes(node, *widened)[0]
