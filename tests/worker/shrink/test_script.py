"""A script for a mismatch runs the program by its own means, so it must find none in a correct one."""

import pytest
import torch

from lowercheck.config.load import load_plan
from lowercheck.results import Numerics, Result
from lowercheck.worker.load.exporting import Exported
from lowercheck.worker.load.models import Method
from lowercheck.worker.shrink import script, source
from lowercheck.worker.shrink.graph import Graph

TARGETS = {
    "vulkan": "options: {storage_type_override: buffer, operator_blocklist: aten.relu}",
    "ethos-u55": "options: {memory_mode: Sram_Only}\nedge: {preserve_ops: aten.elu, decompose: aten.addmv}",
}


@pytest.mark.parametrize("target", TARGETS)
def test_a_correct_program_passes_its_script(tmp_path, target):
    config = tmp_path / "lowercheck.yaml"
    config.write_text(f"targets: {target}\n{TARGETS[target]}\nmodels: {{m: {{factory: 'm:build'}}}}")
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.ReLU(), torch.nn.Flatten())
    inputs = (torch.linspace(-1, 1, 40).reshape(1, 2, 4, 5),)
    numerics = Numerics(status="mismatch", output="output 0", tolerance=0.03, checked_through="its last pass")
    names = {}
    with torch.no_grad(), torch.random.fork_rng(devices=[]):  # the script changes both
        graph = Graph(
            Exported(torch.export.export(model, inputs), Method(model, inputs)), returns_writes=False
        )
        failure = Result(model="m", target=target, numerics=numerics)
        exec(
            script.render(source.write(graph, graph.whole, 0), load_plan(config).pairs[0].pipeline, failure),
            names,
        )
    assert "executorch_call_delegate" in str(names["edge"].exported_program().graph)
    assert names["actual"][0].max() > 0.2
    torch.testing.assert_close(names["actual"][0], names["expected"][0], rtol=0, atol=0.03)
