"""A pair passes exactly if its emitted program does what its model does."""

from pathlib import Path

import pytest

MODELS = Path(__file__).with_name("models.py").read_text(encoding="utf-8")
EVIDENCE = {"xnnpack": "ran", "vulkan": "graph", "tosa-fp": "simulated", "ethos-u55": "simulated"}
EVIDENCE["shapes"] = "simulated"
SHAPES = "variants: {shapes: {base: tosa-fp, options: {spec: TOSA-1.1+FP+shape}}}"
SWAP = """
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass

def swapping(old, new):
    def call_operator(self, op, args, kwargs, meta):
        op = getattr(ops.edge.aten, new).default if op == getattr(ops.edge.aten, old).default else op
        return ExportPass.call_operator(self, op, args, kwargs, meta)

    return type(f"Swap{old.title()}", (ExportPass,), {"call_operator": call_operator})

sin, tanh, sigmoid = swapping("sin", "tanh"), swapping("tanh", "sin"), swapping("sigmoid", "tanh")
"""


@pytest.fixture
def check(repo):
    repo.write("models.py", MODELS)
    repo.write("swap.py", SWAP)

    def check(model, target="xnnpack", settings=""):
        entry = f"{{factory: 'models.py:{model}', {settings}}}"
        return repo.check_one(f"allow: ['*']\n{SHAPES}\ntargets: {target}\nmodels:\n  m: {entry}")

    return check


def on(*targets):
    """XNNPACK's programs really run, so each release's runtime has a say."""
    return lambda *row: [
        pytest.param(target, *row, marks=[pytest.mark.every_release] * (target == "xnnpack"))
        for target in targets
    ]


host, with_arm, everywhere = on("xnnpack"), on("xnnpack", "tosa-fp"), on("xnnpack", "vulkan", "tosa-fp")


@pytest.mark.parametrize(
    ("target", "model", "kind", "marker", "words"),
    [
        *with_arm("gain", "lost-start-value", "# gain", "`gain`"),
        *on("ethos-u55")("gain", "lost-start-value", "# gain", "`gain`"),
        *everywhere("notebook", "unshared-buffer", "# notebook", "`notes`"),
        *host("notebook_read_first", "unshared-buffer", "# notebook", "`notes`"),
        *host("resettable", "unshared-buffer", "# resettable", "`total`"),
        *host("clearable", "dropped-state", "# clearable", "`self.hidden`"),
        *on("vulkan")("silent_stream", "lost-update", "# silent", "`total`"),
        *host("attribute", "dropped-state", "# attribute", "`self.hidden`"),
        *on("vulkan")("attribute_from_none", "dropped-state", "# attribute", "`self.hidden`"),
        *on("xnnpack", "vulkan")("gates", "memory-plan", "# gates", "overwrites"),
        *host("pixels", "abort", "def pixels", "aborts"),
        *on("xnnpack", "shapes")("frames", "capped-size", "# frames", "`frames`"),
        *host("unrolled", "fixed-size", "# unrolled", "works only at 3"),
        *on("xnnpack", "ethos-u55")("narrow_index", "abort", "# narrow_index", "`aten.gather`"),
        *on("vulkan")("stream", "lost-update", "# stream", "`state`"),
    ],
)
def test_a_broken_program_fails_with_its_cause_and_line(repo, check, target, model, kind, marker, words):
    result = check(model, target)
    fault = next(fault for fault in result.numerics.faults if fault.kind == kind)
    assert (result.status, result.numerics.evidence) == ("fail", EVIDENCE[target])
    assert words in fault.title
    assert fault.advice
    assert fault.line - repo.line_of("models.py", marker) == marker.startswith("def")


@pytest.mark.parametrize(
    ("target", "model", "calls"),
    [
        *with_arm("gain_from_zero", 3),
        *host("scratch", 3),
        *host("stream", 3),
        *everywhere("memo", 3),
        *on("xnnpack", "vulkan")("gate", 2),
        *on("xnnpack", "vulkan", "shapes")("bounded_frames", 3),
    ],
)
def test_a_right_program_passes(check, target, model, calls):
    numerics = check(model, target).numerics
    assert (numerics.status, numerics.reason) == ("match", None)
    assert (numerics.evidence, numerics.calls) == (EVIDENCE[target], calls)


@pytest.mark.every_release
@pytest.mark.parametrize(
    ("model", "switch"),
    [("gain", "initialize_mutable_buffers"), ("rewritten_notebook", "share_mutable_buffers")],
)
def test_the_advice_on_buffers_works(check, model, switch):
    assert check(model, settings=f"emit: {{{switch}: true}}").numerics.status == "match"


def test_sharing_does_not_reach_a_constant_copy_in_a_delegate(check):
    (fault,) = check("notebook", settings="emit: {share_mutable_buffers: true}").numerics.faults
    assert "`read` only reads it" in fault.advice
    assert "`self.notes.add_(0)`" in fault.advice


@pytest.mark.parametrize(
    ("model", "gap"),
    [
        ("gate_out_of_reach", "no input was found for the true side of the branch at models.py:"),
        ("late_alarm", "buffer `count` differs from the model's (lost-start-value)"),
        ("countless_frames", "`frames` at 2000000 is too costly to run, so `frames` at "),
        ("tokens", "`length` at 40 is refused by the model itself, so `length` at 21 was tried instead"),
    ],
)
def test_what_no_call_reached_is_named(check, model, gap):
    result = check(model)
    assert (result.status, result.numerics.status) == ("pass", "partial")
    assert result.numerics.reason.startswith(gap)


@pytest.mark.parametrize("swap", ["tanh", "sigmoid"])
def test_a_wrong_pass_shows_on_either_side_of_a_branch(check, swap):
    assert check("gate", settings=f"passes: 'swap.py:{swap}'").numerics.pass_ == f"Swap{swap.title()}"


def test_samples_show_what_the_example_cannot(check):
    wrong = "passes: 'swap.py:sin'"
    assert check("rotary", settings=wrong).status == "pass"
    numerics = check("rotary", settings=f"{wrong}, samples: 'models.py:decode_steps'").numerics
    assert (numerics.pass_, numerics.samples) == ("SwapSin", 3)
    assert numerics.faults[0].call.endswith("with sample 2")


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ("[]", "must give from 1 to 1000 calls"),
        ("itertools.repeat((torch.ones(1, 8), torch.ones(1)))", "must give from 1 to 1000 calls"),
        ("[('decode', ())]", "sample 1 calls `decode`, but there are forward"),
        ("[torch.ones(1, 8)]", "sample 1 does not have the arguments"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(repo, check, samples, message):
    repo.write("data.py", f"import itertools, torch\nsteps = {samples}")
    assert message in check("rotary", settings="samples: 'data.py:steps'").error.message


def test_a_sample_that_the_model_refuses_fails(repo, check):
    repo.write("data.py", "import torch\nsteps = [(torch.ones(1, 7), torch.ones(1))]")
    result = check("rotary", settings="samples: 'data.py:steps'")
    assert (result.status, result.numerics.status) == ("fail", "failed")
    assert "the model itself fails on sample 1" in result.numerics.reason


def test_one_excused_fault_does_not_hide_another(repo, function):
    repo.write("swap.py", SWAP)
    excuse = "known_failure: {stage: numerics, pass: SwapTanh, reason: upstream}"
    settings = f"targets: xnnpack\nallow: ['*']\npasses: ['swap.py:tanh', 'swap.py:sigmoid']\n{excuse}"
    assert function("x.tanh()", settings).status == "pass"
    result = function("x.tanh() + x.sigmoid()", settings)
    excused = {fault.pass_: bool(fault.known_failure) for fault in result.numerics.faults}
    assert (result.status, excused) == ("fail", {"SwapTanh": True, "SwapSigmoid": False})


def test_a_kernel_of_the_teams_own_lowers_the_evidence(check):
    result = check("narrow_index", settings="kernels: [aten.gather]")
    assert (result.status, result.numerics.status, result.numerics.evidence) == ("pass", "match", "graph")


def test_a_program_with_no_delegate_runs(function):
    result = function("x.cumsum(0)", "targets: xnnpack\nallow: ['*']")
    assert (result.partitions, result.numerics.status, result.numerics.evidence) == (0, "match", "ran")


def test_a_fault_that_is_both_seen_and_foreseen_is_told_once(check):
    assert [fault.kind for fault in check("stream", "vulkan").numerics.faults] == ["lost-update"]
