"""Each built-in target beside the installed release's own script. docs/targets.md names the differences."""

import importlib.util
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import lowercheck

pytestmark = [pytest.mark.every_release, pytest.mark.slow]

MODELS = {
    "small": ("torch.sigmoid(F.max_pool2d(self.conv(x), 2, 2))", (1, 2, 8, 8)),
    "hungry": ("F.max_pool2d(x, 2, 2)", (1, 16, 512, 512)),
    "batched": ("x @ x", (2, 4, 4)),
    "flipped": ("x.tanh().flip(1)", (4, 8)),
}
TEMPLATE = """
import torch
from torch.nn import functional as F

torch.manual_seed(0)

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        {layer}

    def forward(self, x):
        return {expression}

ModelUnderTest, ModelInputs = Model(), (torch.randn{shape},)

def dynamic():
    shapes = ({{0: torch.export.Dim("n", min=2, max=8)}},)
    return {{"model": Model(), "args": ModelInputs, "dynamic_shapes": shapes}}
"""
# What makes up for the documented differences.
INLINE = {"emit": {"extract_delegate_segments": False}}
RELEASE = tuple(int(part) for part in version("executorch").split(".")[:2])
HAS_VGF = bool(importlib.util.find_spec("model_converter"))
OPTIONS, FLAGS = {"direct_drive": True}, "--direct_drive"
if RELEASE >= (1, 6):
    OPTIONS, FLAGS = OPTIONS | {"max_scratch_size": "8 MiB"}, f"{FLAGS} --max_scratch_size {8 * 2**20}"
if RELEASE >= (1, 7):
    OPTIONS, FLAGS = OPTIONS | {"plan_delegate_scratch": True}, f"{FLAGS} --plan-delegate-scratch"

# By name: the model, its variant, and the script with its flags.
PAIRS = {
    "u55": ("small", {"base": "ethos-u55"}, "arm -q"),
    "u85": ("small", {"base": "ethos-u85", "options": OPTIONS}, f"arm -q -t ethos-u85-256 {FLAGS}"),
    "scratch": ("hungry", {"base": "ethos-u55"}, "arm -q"),
    "float": ("small", {"base": "tosa-fp", **INLINE}, "arm -t TOSA-1.0+FP"),
    "int16": (
        "small",
        {"base": "tosa-int", "quantize": {"activations": "int16"}},
        "arm -q -t TOSA-1.0+INT+int16",
    ),
    "matmul": ("batched", {"base": "xnnpack", **INLINE}, "xnnpack"),
    "cpu8": ("small", {"base": "xnnpack", "quantize": True, **INLINE}, "xnnpack -q"),
    "static": ("flipped", {"base": "vulkan"}, "vulkan"),
    "dynamic": ("flipped", {"base": "vulkan"}, "vulkan dynamic"),
}
if HAS_VGF:
    PAIRS["vgf32"] = ("small", {"base": "vgf"}, "arm -t vgf")
    PAIRS["vgf8"] = ("small", {"base": "vgf-int"}, "arm -q -t vgf")
OTHER_BYTES = {"int16", "static", "dynamic", "scratch"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    for name, (expression, shape) in MODELS.items():
        layer = "self.conv = torch.nn.Conv2d(2, 4, 3)" if "conv" in expression else ""
        (folder / f"{name}.py").write_text(TEMPLATE.format(layer=layer, expression=expression, shape=shape))
    jobs = {
        name: [script.split()[0], f"{model}.py", *script.split()[1:]]
        for name, (model, _, script) in PAIRS.items()
    }
    (folder / "jobs.json").write_text(json.dumps(jobs))
    scripts = [sys.executable, "-P", Path(__file__).with_name("official.py"), "jobs.json"]
    subprocess.run(scripts, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def ours(folder):
    models = {
        name: {
            "targets": name,
            **({"factory": f"{model}.py:dynamic"} if name == "dynamic" else {"file": f"{model}.py"}),
        }
        for name, (model, _, _) in PAIRS.items()
    }
    variants = {name: variant for name, (_, variant, _) in PAIRS.items()}
    (folder / "lowercheck.yaml").write_text(
        json.dumps({"numerics": False, "variants": variants, "models": models})
    )
    return {result.model: result for result in lowercheck.check(folder, emit=folder / "ours").results}


def programs(folder, name):
    assert not (error := folder / f"{name}.error").exists(), error.read_text()
    return (folder / "ours" / f"{name}.{name}.pte").read_bytes(), (folder / f"{name}.pte").read_bytes()


def contents(data):
    """The operators that stay on the CPU, and the delegates."""
    from executorch.exir._serialize._program import deserialize_pte_binary

    program = deserialize_pte_binary(data).program
    operators = [
        one.name.replace("cortex_m::", "quantized_decomposed::")
        for one in program.execution_plan[0].operators
    ]
    return operators, [one.data for one in program.backend_delegate_data]


@pytest.mark.parametrize("name", [name for name in PAIRS if name not in OTHER_BYTES])
def test_the_same_bytes(folder, ours, name):
    assert ours[name].error is None
    mine, theirs = programs(folder, name)
    assert mine == theirs


@pytest.mark.parametrize("name", ["int16", "static", "dynamic"])
def test_the_same_delegates_and_operators(folder, ours, name):
    assert ours[name].error is None
    mine, theirs = map(contents, programs(folder, name))
    assert mine == theirs


def test_only_a_dynamic_model_keeps_what_cannot_resize_off_the_gpu(ours):
    assert ours["static"].leftovers == []
    assert {one.reason for one in ours["dynamic"].leftovers} == {"no dynamic shape support"}


def test_a_batched_matmul_is_whole_on_xnnpack(ours):
    assert ours["matmul"].status == ("pass" if RELEASE >= (1, 5) else "fail")


def test_too_much_scratch_fails_where_arms_script_refuses_it(folder, ours):
    if RELEASE < (1, 6):
        mine, theirs = programs(folder, "scratch")
        assert mine == theirs
    else:
        assert "2097152" in ours["scratch"].error.message
        assert ours["scratch"].error.message.strip() in (folder / "scratch.error").read_text()
