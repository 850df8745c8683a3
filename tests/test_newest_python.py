"""What holds on a Python that Arm's tools have no build for."""

import sys

import pytest

from lowercheck.backends.tosa.spec import TOOLS

pytestmark = pytest.mark.skipif(sys.version_info[:2] <= TOOLS.newest_python, reason="it needs a newer Python")


def test_a_first_config_works_and_an_arm_target_names_its_python(cold):
    cold.edit("lowercheck.yaml", "vulkan", "ethos-u55")
    refused = cold.command()
    assert (refused.returncode, "need Python 3.14 or older" in refused.stderr) == (2, True)

    (cold.path / "lowercheck.yaml").unlink()
    assert cold.command("init").returncode == 0
    assert {pair.target for pair in cold.plan.pairs} == {"vulkan"}
