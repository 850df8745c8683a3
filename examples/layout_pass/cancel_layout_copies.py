"""A pass that removes a layout copy which only undoes the one before it."""

from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass, PassResult
from torch.fx import GraphModule, Node

COPY = ops.edge.dim_order_ops._to_dim_order_copy.default


class CancelLayoutCopies(ExportPass):
    """Where `second = copy(first)` and `first = copy(source)`, the users of `second` read `source`.

    - `first` stays if something else uses it.
    - Each input of an operator is treated on its own.
    - Nothing happens if either copy changes the dtype, or if `second` has another layout than `source`.
    - Nothing happens if `second` is an output, which must not become an alias of an input.
    """

    def call(self, graph_module: GraphModule) -> PassResult:
        graph, modified = graph_module.graph, False
        for second in graph.find_nodes(op="call_function", target=COPY):
            first = second.args[0]
            if first.target == COPY and _restores(first.args[0], first, second):
                second.replace_all_uses_with(first.args[0])
                graph.erase_node(second)
                if not first.users:
                    graph.erase_node(first)
                modified = True
        graph_module.recompile()
        return PassResult(graph_module, modified)


def _restores(source: Node, first: Node, second: Node) -> bool:
    before, between, after = (node.meta["val"] for node in (source, first, second))
    return (
        before.dtype == between.dtype == after.dtype
        and before.dim_order() == after.dim_order()
        and all(user.op != "output" for user in second.users)
    )
