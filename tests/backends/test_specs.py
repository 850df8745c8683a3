"""The names that a config takes are those of the installed ExecuTorch, which is the newest supported."""

import json
import subprocess
import sys

import pytest

from lowercheck.backends import BACKENDS
from lowercheck.config.settings import SETTINGS

OPTIONS = {name: backend.options for name, backend in BACKENDS.items()}
PROBE = r"""
import dataclasses, inspect, json, re
from ethosu.vela.architecture_features import Accelerator
from executorch.backends.vulkan import vulkan_preprocess
from executorch.backends.vulkan.partitioner import vulkan_partitioner
from executorch.backends.vulkan.serialization import vulkan_graph_schema
from executorch.exir import ExecutorchBackendConfig

source = inspect.getsource(vulkan_preprocess) + inspect.getsource(vulkan_partitioner)
arguments = inspect.signature(vulkan_partitioner.VulkanPartitioner).parameters
print(json.dumps({
    "vulkan": re.findall(r'options(?:\.get\(\s*|\[)"(\w+)"', source)
              + [a for a in arguments if a.endswith("list")],
    "storage_type_override": list(vulkan_graph_schema.VkStorageType.__members__),
    "memory_layout_override": list(vulkan_graph_schema.VkMemoryLayout.__members__),
    "accelerator": [member.value for member in Accelerator],
    "emit": [field.name for field in dataclasses.fields(ExecutorchBackendConfig) if "int" in str(field.type)
             or "bool" in str(field.type)],
}))
"""


@pytest.fixture(scope="module")
def installed():
    output = subprocess.check_output([sys.executable, "-c", PROBE], text=True)
    return {key: set(names) for key, names in json.loads(output.splitlines()[-1]).items()}


def test_vulkan_options(installed):
    derived = {f"texture_limits_{axis}" for axis in "xyz"}
    assert set(OPTIONS["vulkan"]) == installed["vulkan"] - derived | {"skip_fusion_patterns"}  # new in 1.7


@pytest.mark.parametrize(
    ("backend", "option"),
    [("vulkan", "storage_type_override"), ("vulkan", "memory_layout_override"), ("ethos-u", "accelerator")],
)
def test_choices(installed, backend, option):
    assert set(OPTIONS[backend][option].schema["anyOf"][0]["enum"]) == installed[option]


def test_emit_fields(installed):
    own = {"initialize_mutable_buffers", "share_mutable_buffers"}
    assert set(SETTINGS["emit"].schema["properties"]) - installed["emit"] == own


def test_backends_that_share_an_option_read_it_alike():
    forms = {name: form for options in OPTIONS.values() for name, form in options.items()}
    assert all(forms[name] is form for options in OPTIONS.values() for name, form in options.items())
