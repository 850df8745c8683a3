"""Right models raise no alarm, however awkward their numbers, and wrong ones do."""

import pytest

SWAP = """
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass

class Swap(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        op = ops.edge.aten.{new} if op == ops.edge.aten.{old} else op
        return super().call_operator(op, args, kwargs, meta)
"""


@pytest.mark.parametrize(
    ("expression", "target"),
    [
        ("(x.log(), x / x.relu(), x.masked_fill(x > 0, float('-inf')))", "tosa-fp"),
        ("(-x.abs()).relu().topk(3).indices", "tosa-fp"),
        ("self.state.add_(self.linear(x)) * 2", "vulkan"),
        ("self.state.add_(self.linear(x)) * 2", "xnnpack"),
        ("x.mul_(2) + 1", "vulkan"),
        ("{'scores': self.linear(x), 'signs': x > 0}", "tosa-fp"),
        ("x + torch.rand(4, 8)", "vulkan"),
        ("self.linear(self.linear(self.linear(x).tanh()).sigmoid()).softmax(-1)", "tosa-int"),
    ],
)
def test_a_right_model_matches(function, expression, target):
    numerics = function(expression, f"targets: {target}").numerics
    assert (numerics.status, numerics.reason) == ("match", None)


@pytest.mark.parametrize(
    ("expression", "old", "new", "output"),
    [
        ("x.tanh() * 1e-9", "tanh.default", "sin.default", "output 0"),
        ("(x * 1e6, x.tanh())", "tanh.default", "sin.default", "output 1"),
        ("x.tanh().masked_fill(x > 1, -3.4e38)", "tanh.default", "sin.default", "output 0"),
        ("x.abs()", "abs.default", "sqrt.default", "output 0"),
        ("x.argmax(-1)", "argmax.default", "argmin.default", "output 0"),
        ("(self.state.copy_(x.tanh()), x + 1)[1]", "tanh.default", "sin.default", "buffer state"),
        ("(x + torch.rand(4, 8), x.tanh())", "tanh.default", "sin.default", "output 1"),
    ],
)
def test_a_wrong_output_cannot_hide(repo, function, expression, old, new, output):
    repo.write("swap.py", SWAP.format(old=old, new=new))
    numerics = function(expression, "targets: vulkan\npasses: swap.py:Swap").numerics
    assert (numerics.status, numerics.output, numerics.pass_) == ("mismatch", output, "Swap")


def test_the_config_can_widen_the_tolerance_or_excuse_a_mismatch(repo, function):
    repo.write("swap.py", SWAP.format(old="tanh.default", new="sin.default"))
    wrong = "targets: vulkan\npasses: swap.py:Swap\n"
    assert function("(x / 8).tanh()", wrong).status == "fail"
    assert function("(x / 8).tanh()", wrong + "tolerance: {relative: 0.1}").numerics.status == "match"
    known = function(
        "(x / 8).tanh()", wrong + "known_failure: {stage: numerics, pass: Swap, reason: upstream}"
    )
    assert (known.status, known.numerics.status, known.known_failure) == ("pass", "mismatch", "upstream")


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


def test_an_output_that_quantises_to_zero_is_never_a_match(function):
    numerics = function("self.linear(x) * 1e-9", "targets: tosa-int").numerics
    assert (numerics.status, numerics.quantization_loss) == ("partial", 1)


@pytest.mark.parametrize("death", ["ctypes.string_at(0)", "time.sleep(600)"])
def test_a_runtime_that_dies_or_hangs_leaves_the_numbers_skipped(repo, function, death):
    repo.write(
        "die.py",
        f"import ctypes, time, tosa_reference_model\ntosa_reference_model.run = lambda *a, **k: {death}",
    )
    result = function("x.tanh()", "targets: tosa-fp\nsetup: die.py\ntimeout: 12")
    assert (result.status, result.partitions, result.numerics.status) == ("pass", 1, "skipped")
    assert "the run of the lowered program failed" in result.numerics.reason
