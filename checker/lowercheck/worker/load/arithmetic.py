"""How much arithmetic a program does. The reference model's time follows it, so it helps to order jobs."""

import math

from torch import Size
from torch.export import ExportedProgram
from torch.fx import Node

from lowercheck.worker import graphs


def multiplications(program: ExportedProgram) -> int:
    return sum(map(_of_node, filter(graphs.is_call, program.graph.nodes)))


def _of_node(node: Node) -> int:
    name = graphs.op_name(node.target)
    shapes = [
        tensor.shape for other in node.all_input_nodes for tensor in graphs.tensors(other.meta.get("val"))
    ]
    outputs = graphs.tensors(node.meta.get("val"))
    if len(shapes) < 2 or not outputs:
        return 0
    if name.startswith(("aten.conv", "aten.linear")):
        return _size(outputs[0].shape) * _size(shapes[1][1:])
    if name.startswith(("aten.matmul", "aten.mm", "aten.bmm")):
        return _size(outputs[0].shape) * _size(shapes[0][-1:])
    return 2 * _size(shapes[0]) * _size(shapes[1][-2:-1]) if "attention" in name else 0


def _size(shape: Size) -> int:
    return math.prod(size for size in shape if isinstance(size, int))
