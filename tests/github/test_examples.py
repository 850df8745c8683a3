"""The example workflows and the manual agree with action.yml."""

import re

import pytest
import yaml
from tests.github.workflow import ROOT

from lowercheck.backends import BACKENDS
from lowercheck.version import VERSION

ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
MANUAL = (ROOT / "docs/action.md").read_text("utf-8")
WORKFLOWS = ROOT / "examples/workflows"


@pytest.mark.parametrize("file", sorted(WORKFLOWS.glob("*.yml")), ids=lambda file: file.name)
def test_an_example_uses_this_version_and_its_inputs(file):
    for job in yaml.safe_load(file.read_text("utf-8"))["jobs"].values():
        assert job["steps"][-1]["uses"] == f"OWNER/lowercheck@v{VERSION}"
        assert job["steps"][-2]["uses"].startswith("actions/setup-python@")
        python = tuple(map(int, job["steps"][-2]["with"]["python-version"].split(".")))
        assert all((3, 11) <= python <= each.tools.newest_python for each in BACKENDS.values() if each.tools)
        assert job["steps"][-1].get("with", {}).keys() <= ACTION["inputs"].keys()


def test_the_manual_shows_the_example_workflow():
    assert (WORKFLOWS / "lowercheck.yml").read_text("utf-8") in MANUAL


def test_the_manual_lists_every_input_and_output():
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", MANUAL))
    assert [name for name in ACTION["inputs"] | ACTION["outputs"] if f"`{name}`" not in first_cells] == []
