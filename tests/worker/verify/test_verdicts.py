"""The second look: rounding raises no alarm, and the allowance for it hides no error."""

import pytest


def test_a_tie_broken_the_other_way_is_no_mismatch(repo, function):
    repo.write(
        "last.py",
        """
        from executorch.exir.dialects._ops import ops
        from executorch.exir.pass_base import ExportPass

        class LastOfEquals(ExportPass):
            def call_operator(self, op, args, kwargs, meta):
                if op != ops.edge.aten.argmax.default:
                    return super().call_operator(op, args, kwargs, meta)
                flipped = super().call_operator(ops.edge.aten.flip.default, (args[0], [-1]), {}, meta)
                index = super().call_operator(op, (flipped, -1), {}, meta)
                negative = super().call_operator(ops.edge.aten.neg.default, (index,), {}, meta)
                return super().call_operator(ops.edge.aten.add.Scalar, (negative, 7), {}, meta)
        """,
    )
    tied = "torch.cat([torch.zeros(1, 8), torch.randn(3, 8)])"
    assert (
        function("x.argmax(-1)", "targets: vulkan\npasses: last.py:LastOfEquals", tied).numerics.status
        == "match"
    )


def test_an_output_that_is_all_rounding_error_is_never_a_match(function):
    numerics = function("F.layer_norm(x, (8,)).mean(-1)", "targets: tosa-fp").numerics
    assert numerics.status == "partial"
    assert "rounding" in numerics.reason


@pytest.mark.parametrize(
    ("expression", "target", "inputs", "status"),
    [
        ("x.mean(-1)", "tosa-fp", "torch.full((1, 100_000), 0.1)", "match"),
        ("F.layer_norm(x, (7,))", "tosa-fp", "torch.full((4, 7), 0.3)", "partial"),
    ],
)
def test_constant_inputs_raise_no_alarm(function, expression, target, inputs, status):
    assert function(expression, f"targets: {target}", inputs).numerics.status == status


@pytest.mark.parametrize("decision", ["y.argmax(1)", "y > 0"])
def test_thousands_of_close_calls_raise_no_alarm(repo, decision):
    repo.write(
        "model.py",
        f"""
        import torch
        from torch import nn

        class Model(nn.Sequential):
            def forward(self, x):
                y = super().forward(x)
                return {decision}

        def build():
            layers = [nn.Conv2d(8, 8, 3) for _ in range(8)]
            for layer in layers:
                nn.init.kaiming_normal_(layer.weight)
            return Model(*sum(((nn.ReLU(), one) for one in layers), ())), (torch.randn(1, 8, 128, 128),)
        """,
    )
    variant = "variants: {int8: {base: xnnpack, quantize: true}}\ntargets: int8"
    assert (
        repo.check_one(f"{variant}\nmodels: {{m: {{factory: 'model.py:build'}}}}").numerics.status == "match"
    )


DEEP = """
import torch
from torch import nn

def build():
    layers = [nn.Linear(32, 32) for _ in range(8)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*[part for layer in layers for part in (nn.ReLU(), layer)]), (torch.randn(8, 32),)
"""
SHRINK = """
from executorch.backends.arm._passes import DecomposeSelectPass, arm_pass_manager
from executorch.exir.pass_base import ExportPass, PassResult

class Shrink(ExportPass):
    def __init__(self, program):
        super().__init__()
        self.weight = [value for value in program.state_dict.values() if value.dim() == 2][2]

    def call(self, module):
        self.weight.data.copy_((self.weight * 0.95).round())
        return PassResult(module, True)

def is_layer(node):
    return node.op == "call_function" and node.target.__name__.startswith(("aten.conv", "aten.linear"))

class Rescale(ExportPass):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, module):
        scales = [node.meta["input_qparams"] for node in module.graph.nodes if is_layer(node)][2]
        scales[1] = scales[1]._replace(scale=[scale * self.factor for scale in scales[1].scale])
        return PassResult(module, True)

def slightly():
    arm_pass_manager.register_pass_insertions_before(DecomposeSelectPass, [Rescale(0.96)])

def grossly():
    arm_pass_manager.register_pass_insertions_before(DecomposeSelectPass, [Rescale(0.5)])
"""


def deep(repo, settings):
    repo.write("deep.py", DEEP)
    repo.write("shrink.py", SHRINK)
    return repo.check_one(f"{settings}\nmodels:\n  m: {{factory: 'deep.py:build'}}").numerics


def test_rounding_noise_does_not_excuse_a_small_error_in_a_deep_quantised_model(repo):
    numerics = deep(repo, "targets: tosa-int\npasses: shrink.py:Shrink")
    assert (numerics.status, numerics.pass_) == ("mismatch", "Shrink")


@pytest.mark.every_release
@pytest.mark.parametrize("target", ["tosa-int", "ethos-u55"])
def test_a_small_error_after_quantisation_is_folded_is_traced_to_its_layer(repo, target):
    numerics = deep(repo, f"targets: {target}\nsetup: shrink.py:slightly")
    assert (numerics.status, "Rescale" in numerics.span) == ("mismatch", True)
    assert numerics.reason.startswith("it begins at aten.linear.default in module 5,")
    assert numerics.error > numerics.tolerance


@pytest.mark.slow
def test_rounding_that_grows_with_depth_needs_no_wider_tolerance(repo):
    repo.write(
        "model.py",
        """
        import torch
        from torch import nn

        def build():
            blocks = [(nn.Conv2d(8, 8, 3), nn.AvgPool2d(2, 1), nn.GroupNorm(1, 8)) for _ in range(4)]
            return nn.Sequential(*[part for block in blocks for part in block]), (torch.randn(2, 8, 16, 16),)
        """,
    )
    config = "targets: tosa-int\ntolerance: {steps: 1, relative: 0}\nmodels: {m: {factory: 'model.py:build'}}"
    numerics = repo.check_one(config).numerics
    assert (numerics.status, numerics.error) == ("match", 0)


def test_a_span_includes_a_pass_that_changes_only_quantisation_metadata(repo):
    assert "Rescale" in deep(repo, "targets: tosa-int\nsetup: shrink.py:grossly").span


def test_a_deep_model_that_only_rounds_differently_matches(repo):
    variant = "variants: {dynamic: {base: vulkan, quantize: {weights: int8, activations: dynamic}}}"
    assert deep(repo, f"{variant}\ntargets: dynamic").status == "match"
