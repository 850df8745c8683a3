import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lowercheck

pytestmark = pytest.mark.every_release
CASES = Path(__file__).parents[2] / "cases"
WITNESS = """
import pathlib, sys
if shortcuts := sys.modules.get("lowercheck.worker.compat.shortcuts"):
    pathlib.Path("shortcuts").write_text(str(shortcuts.are_installed()))
"""
PLAIN = """
import hashlib, torch, models
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

torch.set_grad_enabled(False)
for partitioner, config in (
    (VulkanPartitioner(), None),
    (TOSAPartitioner(TosaCompileSpec("TOSA-1.0+FP")), EdgeCompileConfig(_check_ir_validity=False)),
):
    torch.manual_seed(0)
    program = torch.export.export(*models.plain_conv_classifier())
    edge = to_edge_transform_and_lower(program, partitioner=[partitioner], compile_config=config)
    print("sha", hashlib.sha256(edge.to_executorch().buffer).hexdigest())
"""


@pytest.mark.slow
def test_neither_recording_nor_shortcuts_change_a_byte(tmp_path, monkeypatch):
    folder = shutil.copytree(CASES, tmp_path / "cases")

    with (folder / "models.py").open("a") as models:
        models.write(WITNESS)

    def hashes(**options):
        models = [
            "plain_conv_classifier",
            "select_as_symint",
            "kv_cache_step",
            "cond_with_unsupported_branch",
        ]
        report = lowercheck.check(folder, models=models, targets=["vulkan", "tosa-fp", "tosa-int"], **options)
        return {f"{one.model}.{one.target}": (one.pte_sha256, one.rewrites) for one in report.results}

    fast = hashes(emit=tmp_path / "out")
    assert (folder / "shortcuts").read_text() == "True"
    for file in (tmp_path / "out").iterdir():
        assert hashlib.sha256(file.read_bytes()).hexdigest() == fast[file.stem][0]
    printed = subprocess.run(
        [sys.executable, "-c", PLAIN], cwd=folder, capture_output=True, text=True, check=True
    )
    plain = [line.split()[1] for line in printed.stdout.splitlines() if line.startswith("sha ")]
    assert plain == [fast[f"plain_conv_classifier.{target}"][0] for target in ("vulkan", "tosa-fp")]
    monkeypatch.setenv("LOWERCHECK_SHORTCUTS", "0")
    assert hashes(cache=False) == fast
    assert (folder / "shortcuts").read_text() == "False"
