"""VGF for real: it needs `executorch[vgf]` and a Vulkan driver, which CI has."""

import importlib.util
import json
import os

import pytest

from lowercheck.backends.vulkan.drivers import manifests

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("model_converter"), reason="needs executorch[vgf]"
)
needs_driver = pytest.mark.skipif(
    not manifests() and not os.environ.get("CI"), reason="needs a Vulkan driver"
)


@needs_driver
def test_float_and_int8_programs_run(function):
    for result in function("self.linear(x).relu()", "targets: [vgf, vgf-int]\nrequire: ran").values():
        assert (result.status, result.numerics.status, result.numerics.evidence) == ("pass", "match", "ran")


@needs_driver
def test_a_program_that_the_runtime_refuses_fails(repo):
    result = repo.check_one("""
        variants: {v: {base: vgf, options: {vgf_spec: TOSA-1.1+FP+shape}}}
        models: {m: {class: "torch.nn:Tanh", inputs: [[{name: n, min: 2, max: 8}, 8]], targets: v}}
        """)
    assert (result.status, result.leftovers, result.numerics.status) == ("fail", [], "failed")


def test_without_a_driver_it_is_simulated_until_one_comes(cold, tmp_path):
    cold.edit("lowercheck.yaml", "vulkan", "vgf")
    cold.edit("model.py", ".topk(2).values", "")
    (drivers := tmp_path / "drivers").mkdir()

    def check():
        done = cold.command("--format", "json", env={"VK_DRIVER_FILES": str(drivers)})
        (result,) = json.loads(done.stdout)["results"]
        return result

    numerics = check()["numerics"]
    assert (numerics["status"], numerics["evidence"]) == ("partial", "simulated")
    assert "mesa-vulkan-drivers" in numerics["reason"]
    assert check()["cached"]
    (drivers / "new.json").write_text("{}")
    assert not check()["cached"]
