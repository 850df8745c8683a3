"""Each way to register a model."""

import subprocess
import sys
import textwrap

import pytest

import lowercheck

NET = """
import torch

class Net(torch.nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)

    def forward(self, x, shift=None):
        return self.linear(x if shift is None else x + shift).tanh()

    def best(self, x):
        return self.forward(x).topk(2).values
"""
SAVE = """
import torch, safetensors.torch
from net import Net
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

torch.manual_seed(1)
net, args = Net().eval(), (torch.randn(4, 8),)
torch.save(net.state_dict(), "net.pt")
safetensors.torch.save_model(net, "net.safetensors")
torch.save(net, "pickled.pt")
shapes = ({0: torch.export.Dim("n", max=16)},)
torch.export.save(torch.export.export(net, args, dynamic_shapes=shapes), "dynamic.pt2")
program = torch.export.export(net, args)
torch.export.save(program, "float.pt2")
quantizer = arm.TOSAQuantizer(TosaCompileSpec("TOSA-1.0+INT"))
quantizer.set_global(arm.get_symmetric_quantization_config())
observed = prepare_pt2e(program.module(), quantizer)
observed(*args)
torch.export.save(torch.export.export(convert_pt2e(observed), args), "int8.pt2")
"""


@pytest.fixture(autouse=True)
def _net(repo):
    repo.write("net.py", NET)


def one(repo, entry, target="vulkan"):
    return repo.check_one(f"models:\n  m: {{targets: {target}, {entry}}}")


def factory(repo, returned, target="vulkan"):
    repo.write(
        "make.py",
        f"import torch\nfrom net import Net\nx = torch.ones(4, 8)\ndef make():\n    return {returned}",
    )
    return one(repo, "factory: 'make.py:make'", target)


def test_a_class_with_arguments_keywords_and_a_dynamic_range(repo):
    inputs = "[{shape: [{name: n, max: 32}, 6]}, {shape: [6], keyword: shift}]"
    result = one(repo, f"class: 'net.py:Net', kwargs: {{width: 6}}, inputs: {inputs}")
    assert (result.status, result.numerics.status) == ("pass", "match")
    assert result.steps[0].bytes_in == (32 * 6 + 6) * 4


def test_saved_weights_and_programs(repo):
    subprocess.run([sys.executable, "-c", SAVE], cwd=repo.path, check=True, capture_output=True)
    results = repo.check("""
        targets: vulkan
        x-net: &net {class: "net.py:Net", inputs: [[4, 8]]}
        models:
          random: *net
          torch: {<<: *net, weights: net.pt}
          safe: {<<: *net, weights: net.safetensors}
          pickled: {<<: *net, weights: pickled.pt}
          float: {file: float.pt2, targets: [vulkan, tosa-int]}
          dynamic: {file: dynamic.pt2, targets: xnnpack, quantize: true}
          int8: {file: int8.pt2, targets: tosa-int}
        """)
    assert results.pop("pickled/vulkan").error.type == "UnpicklingError"
    assert {name: result.numerics.status for name, result in results.items()} == dict.fromkeys(
        results, "match"
    )
    assert (
        results["torch/vulkan"].pte_sha256
        == results["safe/vulkan"].pte_sha256
        != results["random/vulkan"].pte_sha256
    )
    assert results["dynamic/xnnpack"].steps[0].bytes_in == 16 * 8 * 4
    quantised = {
        name for name, result in results.items() if any(r.stage == "quantize" for r in result.rewrites)
    }
    assert quantised == {"float/tosa-int", "dynamic/xnnpack"}


@pytest.mark.parametrize(
    "returned",
    [
        "torch.export.export(Net(), (x,))",
        "Net(), x",
        "{'model': Net(), 'args': [x], 'kwargs': {'shift': x * 2}, 'calibration': [(x,), (x * 3,)]}",
        "type('M', (), {'get_eager_model': lambda _: Net(), 'get_example_inputs': lambda _: (x,)})()",
    ],
)
def test_what_a_factory_may_return(repo, returned):
    result = factory(repo, returned, "tosa-int")
    assert (result.error, result.status, result.numerics.status) == (None, "pass", "match")


def test_an_eager_model_base_and_an_arm_file(repo):
    repo.write(
        "arm.py",
        "import torch\nfrom net import Net\nModelUnderTest = Net()\nModelInputs = (torch.ones(4, 8),)",
    )
    assert one(repo, "file: arm.py").status == "pass"
    assert one(repo, "class: 'executorch.examples.models.toy_model:AddModule'").status == "pass"


def test_several_methods_in_one_program(repo):
    result = one(repo, "class: 'net.py:Net', methods: {forward: [[4, 8]], best: [[1, 8]]}")
    assert [(one.op, one.method) for one in result.leftovers] == [("aten.topk.default", "best")]
    assert (result.partitions, result.numerics.status) == (2, "match")
    result = factory(repo, "{'methods': {'prefill': (Net(), (x,)), 'decode': (Net(), (x[:1],))}}", "tosa-int")
    assert ([step.method for step in result.steps], result.numerics.status) == (
        ["prefill", "decode"],
        "match",
    )


@pytest.mark.parametrize("reference", ["src/shop/vision/make.py:make", "shop.vision.make:make"])
def test_a_package_with_relative_imports_under_src(repo, reference):
    repo.write("src/shop/__init__.py", "")
    repo.write("src/shop/layers.py", NET)
    repo.write(
        "src/shop/vision/make.py",
        "import torch\nfrom ..layers import Net\ndef make(): return Net(), torch.ones(1, 8)",
    )
    assert one(repo, f"factory: '{reference}'").status == "pass"


@pytest.mark.parametrize("name", ["checker", "templates", "config", "lowering", "json", "my-model"])
def test_a_module_may_have_any_name(repo, name):
    repo.write(f"{name}.py", NET)
    assert one(repo, f"class: '{name}.py:Net', inputs: [[1, 8]]").status == "pass"


def test_a_file_may_be_named_after_the_package_that_the_config_is_in(tmp_path):
    (folder := tmp_path / "net").mkdir()
    (folder / "__init__.py").write_text("")
    (folder / "net.py").write_text(textwrap.dedent(NET))
    (folder / "lowercheck.yaml").write_text(
        "models: {m: {class: 'net.py:Net', inputs: [[1, 8]], targets: xnnpack}}"
    )
    assert [one.status for one in lowercheck.check(folder).results] == ["pass"]


def test_an_lfs_pointer_is_named(repo):
    repo.write("net.pt", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    for result in (
        one(repo, "class: 'net.py:Net', inputs: [[1, 8]], weights: net.pt"),
        factory(repo, "torch.load('net.pt')"),
    ):
        assert result.error.message.startswith("net.pt is a Git LFS pointer")


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("None", "not None"),
        ("Net()", "needs example inputs"),
        ("{'model': Net(), 'arg': x}", "unknown key 'arg'"),
    ],
)
def test_a_factory_that_returns_something_else(repo, returned, message):
    error = factory(repo, returned).error
    assert (error.stage, message in error.message) == ("load", True)
