"""Right models raise no alarm, however awkward their numbers, and wrong ones do."""

import pytest

KEEP_START = "emit: {initialize_mutable_buffers: true}"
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
        ("self.state.add_(self.linear(x)) * 2", "xnnpack"),
        ("x.mul_(2) + 1", "vulkan"),
        ("(x.tanh().asin(), x.atan())", "tosa-fp"),
        ("{'scores': self.linear(x), 'signs': x > 0}", "tosa-fp"),
        ("torch.cat([self.linear(x) * 640, x.exp(), x * 0], 1)", "tosa-fp"),
        ("torch.cat([x * 640, F.gelu(-x.abs() - 4), self.linear(x * 30).softmax(-1)], 1)", "xnnpack"),
        ("self.linear(self.linear(self.linear(x).tanh()).sigmoid()).softmax(-1)", "tosa-int"),
    ],
)
def test_a_right_model_matches(function, expression, target):
    numerics = function(expression, f"targets: {target}\n{KEEP_START}").numerics
    assert (numerics.status, numerics.reason) == ("match", None)


@pytest.mark.parametrize(
    ("expression", "old", "new", "output"),
    [
        ("x.tanh() * 1e-9", "tanh.default", "sin.default", "output 0"),
        ("(x * 1e6, x.tanh())", "tanh.default", "sin.default", "output 1"),
        ("torch.cat([x * 640, (x / 8).tanh()], 1).t()", "tanh.default", "sin.default", "output 0"),
        (
            "torch.stack([torch.cat([x, x]), torch.cat([x * 640, (x / 8).tanh()])])",
            "tanh.default",
            "sin.default",
            "output 0",
        ),
        ("torch.cat([x * 640, (x / 8).tanh()], 1).float()[:3]", "tanh.default", "sin.default", "output 0"),
        ("torch.cat([x.half() * 640, x.half().tanh()], 1)", "tanh.default", "sin.default", "output 0"),
        ("(self.state.tril(-2) * 2.5 + 0.5).floor() + x.tanh()", "tanh.default", "sin.default", "output 0"),
        ("x.tanh().masked_fill(x > 1, -3.4e38)", "tanh.default", "sin.default", "output 0"),
        ("x.tanh().masked_fill(x > 1, -1e9)", "tanh.default", "sin.default", "output 0"),
        ("(x / 64).tanh()", "tanh.default", "sin.default", "output 0"),
        ("(x + 1, x.tanh_())[0]", "tanh.default", "sin.default", "updated input 0"),
        (
            "(y := x + self.state, self.state.copy_(y.tanh()))[0]",
            "tanh.default",
            "sin.default",
            "buffer state",
        ),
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


@pytest.mark.parametrize(
    ("expression", "output", "culprit"),
    [
        ("(self.state.add_(x), x.tanh())[1]", "buffer state", "RewriteInplaceArithmeticPass"),
        ("(y := self.linear(x), x.copy_(y.tanh()))[0]", "updated input 0", "quantisation"),
    ],
)
def test_an_update_that_the_program_loses_is_a_mismatch(function, expression, output, culprit):
    numerics = function(expression, "targets: tosa-int").numerics
    assert (numerics.status, numerics.output, numerics.pass_) == ("mismatch", output, culprit)


def test_an_output_that_is_mostly_close_calls_is_never_a_match(repo, function):
    repo.write("swap.py", SWAP.format(old="tanh.default", new="sin.default"))
    settings = "targets: vulkan\npasses: swap.py:Swap"
    numerics = function("(x * 4).floor() + x.tanh()", settings, "torch.arange(32.0).view(4, 8)").numerics
    assert numerics.status == "partial"


def test_an_output_that_quantises_to_zero_is_never_a_match(function):
    numerics = function("self.linear(x) * 1e-9", "targets: tosa-int").numerics
    assert (numerics.status, numerics.quantization_loss) == ("partial", 1)


@pytest.mark.parametrize(
    "death", ["ctypes.string_at(0)", pytest.param("time.sleep(600)", marks=pytest.mark.slow)]
)
def test_a_runtime_that_dies_or_hangs_fails_the_pair(repo, function, death):
    repo.write(
        "die.py",
        f"import ctypes, time, tosa_reference_model\ntosa_reference_model.run = lambda *a, **k: {death}",
    )
    result = function("x.tanh()", "targets: tosa-fp\nsetup: die.py\ntimeout: 25")
    assert (result.status, result.partitions, result.numerics.status) == ("fail", 1, "failed")
    assert result.numerics.faults[0].call == "call 1, `forward(float32[4, 8])`, with the example inputs"


PATTERN = """
from executorch.backends.vulkan.patterns import pattern_registry as registry
from executorch.exir.dialects._ops import ops

@registry.register_pattern_detector("wrong")
def detect(node):
    if node.target == ops.edge.aten.tanh.default:
        return registry.PatternMatch(node.all_input_nodes, [node], [node])

@registry.register_pattern_replacement("wrong")
def replace(program, module, match):
    match.output_nodes[0].target = ops.edge.aten.sin.default
"""


def test_a_vulkan_operator_that_cannot_run_does_not_hide_a_later_pattern(repo, function):
    repo.write("pattern.py", PATTERN)
    numerics = function(
        "(i := x[1][0].item(), torch._check(i >= 0), torch._check(i < 3), x[0].narrow(0, i, 1).tanh())[-1]",
        "targets: vulkan\nsetup: pattern.py",
        "(torch.randn(4, 8), torch.tensor([1]))",
    ).numerics
    assert (numerics.status, numerics.pass_) == ("mismatch", "wrong")


def test_a_runtime_that_refuses_does_not_hide_a_wrong_pass(repo, function):
    repo.write("swap.py", SWAP.format(old="tanh.default", new="sin.default"))
    repo.write("absent.py", "import sys\nsys.modules['tosa_reference_model'] = None")
    settings = "targets: tosa-fp\nsetup: absent.py\n"
    numerics = function("x.tanh()", settings).numerics
    assert (numerics.status, numerics.evidence) == ("partial", "graph")
    assert function("x.tanh()", settings + "passes: swap.py:Swap").numerics.pass_ == "Swap"


@pytest.mark.parametrize("expression", ["x * 0", "(-x.abs() - 1).sqrt()"])
def test_outputs_that_are_all_zero_or_nan_are_never_a_match(function, expression):
    numerics = function(expression).numerics
    assert (numerics.status, "proves little" in numerics.reason) == ("partial", True)


def test_a_random_output_is_named_as_unchecked(function):
    numerics = function("(x + torch.rand(4, 8), x.tanh())").numerics
    assert (numerics.status, numerics.reason) == ("partial", "output 0 is random")


def test_a_transposed_example_input_matches(function):
    assert function("self.linear(x)", "targets: tosa-fp", "torch.randn(8, 4).t()").numerics.status == "match"


def test_calibrating_one_method_does_not_spoil_the_check_of_the_next(repo):
    repo.write(
        "model.py",
        """
        import torch

        class Model(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = torch.nn.Linear(8, 8)
                self.register_buffer("state", torch.randn(2, 8))

            def write(self, x):
                return self.state.add_(self.linear(x)) * 2

            def read(self, x):
                return self.linear(x * 2) + self.state.add_(0)  # or quantisation makes it a constant
        """,
    )
    numerics = repo.check_one("""
        variants: {int8: {base: xnnpack, quantize: {activations: int8}}}
        targets: int8
        emit: {initialize_mutable_buffers: true, share_mutable_buffers: true}
        models:
          m: {class: 'model.py:Model', methods: {write: [[2, 8]], read: [[2, 8]]}}
        """).numerics
    assert numerics.status == "match"


def test_graphs_that_a_pass_builds_to_search_for_are_not_the_models(function):
    result = function("self.linear(x).relu()", "targets: xnnpack")
    names = {rewrite.name for rewrite in result.rewrites if rewrite.stage == "backend"}
    assert "FuseActivationPass" in names
    assert not names & {"ConvertToSDPAPass", "ConvertToUpsampleBilinear2d", "run_decompositions"}


def test_dynamic_shapes_given_for_star_args_survive_quantisation(repo):
    repo.write(
        "model.py",
        """
        import torch

        class Model(torch.nn.Linear):
            def forward(self, *inputs):
                return super().forward(inputs[0])

        def build():
            shapes = (({0: torch.export.Dim("rows", max=16)},),)
            return {"model": Model(8, 8), "args": (torch.randn(4, 8),), "dynamic_shapes": shapes}
        """,
    )
    result = repo.check_one("""
        variants: {int8: {base: vulkan, quantize: {weights: int8}}}
        targets: int8
        models: {m: {factory: 'model.py:build'}}
        """)
    assert (result.error, result.numerics.status) == (None, "match")
