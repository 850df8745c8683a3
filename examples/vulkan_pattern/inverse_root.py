"""A Vulkan pattern that turns `reciprocal(sqrt(x))` into `rsqrt(x)`.

Vulkan has no `reciprocal`, but its partitioner takes every node of a pattern that it can replace.
Nothing happens when something else uses the square root.
"""

from executorch.backends.vulkan.patterns.pattern_registry import (
    PatternMatch,
    register_pattern_detector,
    register_pattern_replacement,
)
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node


@register_pattern_detector("inverse_root")
def detect(node: Node) -> PatternMatch | None:
    if node.target != ops.edge.aten.reciprocal.default:
        return None
    (root,) = node.all_input_nodes
    if root.target != ops.edge.aten.sqrt.default or len(root.users) > 1:
        return None
    return PatternMatch(input_nodes=root.all_input_nodes, output_nodes=[node], all_nodes=[root, node])


@register_pattern_replacement("inverse_root")
def replace(program: ExportedProgram, module: GraphModule, match: PatternMatch) -> None:
    (result,) = match.output_nodes
    with module.graph.inserting_before(result):
        fused = module.graph.call_function(ops.edge.aten.rsqrt.default, tuple(match.input_nodes))
    fused.meta = dict(result.meta)  # its shape, and the line that a finding would point to
    result.replace_all_uses_with(fused)
