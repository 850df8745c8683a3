"""The team's own passes and patterns."""

import pytest

pytestmark = pytest.mark.every_release

PASSES = """
import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass, PassResult

class SwapTanh(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        op = ops.edge.aten.sigmoid.default if op == ops.edge.aten.tanh.default else op
        return super().call_operator(op, args, kwargs, meta)

class Idle(ExportPass):
    def call(self, module):
        return PassResult(module, True)

class Outer(ExportPass):
    def call(self, module):
        return SwapTanh()(module)

class ScaleWeights(ExportPass):
    def __init__(self, program):
        super().__init__()
        self.program = program

    def call(self, module):
        self.program.state_dict["linear.weight"].data.mul_(1.5)
        return PassResult(module, True)

def flip_operands(module):
    for node in module.graph.find_nodes(op="call_function", target=ops.edge.aten.sub.Tensor):
        node.args = node.args[::-1]
    return PassResult(module, True)

def widen_clamp(module):
    for node in module.graph.find_nodes(op="call_function", target=ops.edge.aten.clamp.default):
        node.args = (node.args[0], -1.0, 0.6)
    return PassResult(module, True)

class Crashes(ExportPass):
    def call(self, module):
        raise KeyError("no such node")

class Dies(ExportPass):
    def call(self, module):
        import ctypes
        ctypes.string_at(0)
"""


@pytest.fixture(autouse=True)
def _passes(repo):
    repo.write("passes.py", PASSES)


def team(result):
    return {rewrite.name: rewrite for rewrite in result.rewrites if rewrite.team}


@pytest.mark.parametrize("target", ["vulkan", "tosa-fp", "tosa-int", "xnnpack"])
def test_a_wrong_pass_is_caught_by_name(function, target):
    result = function(
        "self.linear(x).tanh()", f"targets: {target}\npasses: [passes.py:Idle, passes.py:SwapTanh]"
    )
    assert (result.status, result.numerics.status, result.numerics.pass_) == ("fail", "mismatch", "SwapTanh")


def test_a_change_goes_to_the_innermost_pass_and_an_empty_claim_is_pointed_out(function):
    result = function(
        "x.tanh()", "targets: vulkan\npasses: [passes.py:Outer, passes.py:Idle]\nnumerics: false"
    )
    assert [(name, rewrite.inside) for name, rewrite in team(result).items()] == [("SwapTanh", "Outer")]
    assert [finding.message.split()[0] for finding in result.findings] == ["Idle"]
    assert (result.status, result.numerics.status) == ("pass", "skipped")


@pytest.mark.parametrize(
    ("name", "changed"),
    [("ScaleWeights", "constants changed"), ("flip_operands", "connections"), ("widen_clamp", "arguments")],
)
def test_a_change_that_keeps_the_operators_is_seen_and_blamed(function, name, changed):
    result = function("(self.linear(x) - x).clamp(-1.0, 0.5)", f"targets: vulkan\npasses: passes.py:{name}")
    assert team(result)[name].changed == {changed: 1}
    assert result.numerics.pass_ == name


@pytest.mark.parametrize(
    ("name", "kind", "line"), [("Crashes", "KeyError", "raise KeyError"), ("Dies", "SIGSEGV", "string_at")]
)
def test_a_pass_that_fails_is_named_with_its_line(function, repo, name, kind, line):
    result = function("x.tanh()", f"targets: vulkan\npasses: [passes.py:SwapTanh, passes.py:{name}]")
    assert (result.error.stage, result.error.pass_, result.error.type) == ("lower", name, kind)
    assert (result.error.file, result.error.line) == ("passes.py", repo.line_of("passes.py", line))
    assert list(team(result)) == ["SwapTanh"]


def test_expect_fails_when_a_refactor_breaks_a_fusion(function):
    settings = "targets: vulkan\nexpect: rms_norm"
    assert (
        function("x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * self.linear.bias", settings).status
        == "pass"
    )
    broken = function("x / torch.sqrt((x * x).mean(-1, keepdim=True) + 1e-6) * self.linear.bias", settings)
    assert (broken.status, [finding.kind for finding in broken.findings]) == ("fail", ["expect"])


def test_a_pass_inserted_in_arms_pipeline_is_recorded_for_that_model_alone(repo, function):
    repo.write(
        "insert.py",
        """
        from executorch.backends.arm._passes import DecomposeSelectPass, arm_pass_manager
        from passes import SwapTanh

        arm_pass_manager.register_pass_insertions_before(DecomposeSelectPass, [SwapTanh()])
        """,
    )
    function("x.tanh()")
    results = repo.check("""
        targets: tosa-fp
        models:
          with: {factory: model.py:build, setup: insert.py}
          without: {factory: model.py:build}
        """)
    assert team(results["with/tosa-fp"])["SwapTanh"].stage == "backend"
    assert results["with/tosa-fp"].numerics.pass_ == "SwapTanh"
    assert (results["without/tosa-fp"].status, team(results["without/tosa-fp"])) == ("pass", {})


def test_a_wrong_pass_before_quantisation_is_caught(repo, function):
    pytest.importorskip("tosa_serializer")
    repo.write(
        "recipe.py",
        """
        import torch
        from executorch.backends.arm import quantizer as arm
        from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
        from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
        from executorch.exir import EdgeCompileConfig
        from torch.fx.passes.infra.pass_base import PassBase, PassResult

        class Spoil(PassBase):
            def call(self, module):
                for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
                    node.target = torch.ops.aten.sigmoid.default
                module.recompile()
                return PassResult(module, True)

        class Quantizer(arm.TOSAQuantizer):
            def transform_for_annotation(self, model):
                return Spoil()(super().transform_for_annotation(model)).graph_module

        def make():
            spec = TosaCompileSpec("TOSA-1.0+INT")
            quantizer = Quantizer(spec).set_global(arm.get_symmetric_quantization_config())
            edge = EdgeCompileConfig(_check_ir_validity=False)
            return {"partitioner": TOSAPartitioner(spec), "quantizer": quantizer, "edge_config": edge}
        """,
    )
    result = function("self.linear(x).tanh()", "variants: {own: {recipe: 'recipe.py:make'}}\ntargets: own")
    assert (result.status, result.numerics.pass_) == ("fail", "Spoil")


def test_a_moved_hook_is_an_error_and_not_an_empty_list_of_rewrites(repo, function):
    from lowercheck.errors import SetupError

    repo.write(
        "move.py",
        "from executorch.backends.vulkan import vulkan_preprocess\ndel vulkan_preprocess.apply_passes",
    )
    with pytest.raises(SetupError, match="apply_passes is gone"):
        function("x.tanh()", "targets: vulkan\nsetup: move.py")


def test_a_hook_that_is_no_longer_called_is_an_error(repo, function):
    from lowercheck.errors import SetupError

    repo.write(
        "move.py",
        """
        from executorch.backends.vulkan import vulkan_preprocess

        class Builder(vulkan_preprocess.VkGraphBuilder):
            build_graph = vulkan_preprocess.VkGraphBuilder.build_graph

        vulkan_preprocess.VkGraphBuilder = Builder
        """,
    )
    with pytest.raises(SetupError, match="vulkan backend made a delegate without calling its hooks"):
        function("x.tanh()", "targets: vulkan\nsetup: move.py")


def test_a_recipes_quantiser_can_be_switched_off(repo, function):
    repo.write(
        "recipe.py",
        """
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnn

        def make():
            quantizer = xnn.XNNPACKQuantizer().set_global(xnn.get_symmetric_quantization_config())
            return {"partitioner": XnnpackPartitioner(), "quantizer": quantizer}
        """,
    )
    variants = "variants: {int: {recipe: 'recipe.py:make'}, float: {base: int, quantize: false}}"
    results = function("self.linear(x)", f"{variants}\ntargets: [int, float]")
    assert results["m/int"].numerics.quantization_loss > 0
    assert results["m/float"].numerics.quantization_loss is None
