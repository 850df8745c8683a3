import shutil
import textwrap

import pytest

from lowercheck import api
from lowercheck.run.engine import Engine

PRELUDE = """
import os, sys, torch
from executorch.exir import to_edge, to_edge_transform_and_lower

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x):
        return self.linear(x)

def exported(model=None):
    return torch.export.export(model or Net(), (torch.randn(4, 8),))

def xnnpack():
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    return [XnnpackPartitioner()]

def lowered(model=None, **options):
    return to_edge_transform_and_lower(exported(model), **options)

def save(name="model.pte", edge=None):
    with open(name, "wb") as file:
        (edge or lowered()).to_executorch().write_to_file(file)
"""


@pytest.fixture(scope="session")
def _own_root(tmp_path_factory, _warm):
    """A command does not fork from a worker that has imported libraries for other tests' models."""
    with Engine(reused=True, jobs=1) as engine:
        folder = type(_warm)(tmp_path_factory.mktemp("équipe with spaces").resolve(), engine)
        folder.write("lowercheck.yaml", "models: {m: {command: python export.py}}")
        engine.warm(folder.plan.pairs, api.project_for(folder.plan))
        yield folder


@pytest.fixture
def team(_own_root):
    """An empty folder. `team.run(code)` checks a script that has the prelude's names."""
    folder = _own_root
    for entry in folder.path.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def run(code, settings="", command="python export.py", allow="'*'", **request):
        folder.write("export.py", PRELUDE + textwrap.dedent(code))
        config = f"allow: [{allow}]\nmodels:\n  m:\n    command: {command}\n    {settings}\n"
        return folder.check(config, **request)

    folder.run, folder.prelude = run, PRELUDE
    return folder
