import json
import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# A Python file that registers VulkanBackend, for an ExecuTorch that was built without it.
SETUP = os.environ.get("LOWERCHECK_TEST_VULKAN")


@pytest.fixture
def tiny(repo):
    """Checks the functions that an expression lists, side by side in one model."""
    for name in ("tiny.py", "faulty.py"):
        repo.write(name, (HERE / name).read_text(encoding="utf-8"))

    def check(functions, settings=None, *, setup=None):
        repo.write(
            "model.py", f"from faulty import *\nimport tiny\n\nbuild = lambda: tiny.build({functions})\n"
        )
        config = {
            "allow": ["*"],
            "variants": {"gpu": {"base": "vulkan", **(settings or {})}},
            "models": {"m": {"factory": "model.py:build", "targets": ["gpu"]}},
        }
        if setup:
            repo.write("registering.py", setup)
            config["setup"] = "registering.py"
        return repo.check_one(json.dumps(config))

    return check


@pytest.fixture
def registering():
    if not SETUP:
        pytest.skip("LOWERCHECK_TEST_VULKAN names no file that registers VulkanBackend")
    return Path(SETUP).read_text(encoding="utf-8")
