import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from lowercheck import api
from lowercheck.backends.tosa.spec import TOOLS
from lowercheck.config.load import load_plan
from lowercheck.run.engine import Engine


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """On a Python that Arm's tools do not support, a test that uses them and fails is skipped."""
    report = yield
    too_new = sys.version_info[:2] > TOOLS.newest_python
    if report.failed and too_new and "test_newest_python" not in report.nodeid:
        names_arm = re.search(r"tosa|ethos|vgf|(?<![a-z])arm(?![a-z])", report.nodeid + report.longreprtext)
        if names_arm or re.search("No module named '(tosa|ethosu)", report.capstdout + report.capstderr):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, "it needs Arm's tools")
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(autouse=True, scope="session")
def _own_cache():
    os.environ.pop("LOWERCHECK_CACHE_DIR", None)


class Folder:
    """A user's folder, with a config and models."""

    def __init__(self, path: Path, engine: Engine | None = None):
        self.path, self.engine = path, engine

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def edit(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        (self.path / name).write_text(text.replace(old, new), encoding="utf-8")

    def line_of(self, name, text):
        lines = (self.path / name).read_text(encoding="utf-8").splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    @property
    def plan(self):
        return load_plan(self.path / "lowercheck.yaml")

    def check(self, config=None, **request):
        """Results by "model/target", from real workers that stay warm between tests."""
        if config:
            self.write("lowercheck.yaml", config)
        self.report = api.run(self.engine, self.plan, api.Request(**request))
        return {f"{result.model}/{result.target}": result for result in self.report.results}

    def check_one(self, config=None, **request):
        (result,) = self.check(config, **request).values()
        return result

    def command(self, *args, env=None, **options):
        """The real command line, from cold."""
        done = subprocess.run(
            [sys.executable, "-P", "-m", "lowercheck", *args],
            cwd=self.path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )
        print(done.stderr, file=sys.stderr)  # pytest shows it on failure
        return done


@pytest.fixture(scope="session")
def _warm(tmp_path_factory):
    with Engine(reused=True, jobs=2) as engine:
        yield Folder(tmp_path_factory.mktemp("répo with spaces").resolve(), engine)


@pytest.fixture
def repo(_warm):
    """An empty folder. It is always the same one, since a warm worker belongs to its folder."""
    for entry in _warm.path.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    return _warm


@pytest.fixture
def function(repo):
    """Checks a model given as an expression of `x`, with `self.linear` at hand."""

    def check(expression, settings="targets: [vulkan]", inputs="torch.randn(4, 8)", **request):
        repo.write(
            "model.py",
            f"""
            import torch
            from torch.nn import functional as F

            class Model(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.linear = torch.nn.Linear(8, 8)
                    self.register_buffer("state", torch.ones(4, 8))

                def forward(self, x):
                    return {expression}

            def build():
                return Model(), ({inputs},)
            """,
        )
        config = f"{textwrap.dedent(settings)}\nmodels:\n  m:\n    factory: model.py:build\n"
        results = repo.check(config, **request)
        return next(iter(results.values())) if len(results) == 1 else results

    return check


@pytest.fixture
def cold(tmp_path):
    """A folder for the real command line, with one model that has one leftover."""
    folder = Folder(tmp_path.resolve() / "cold répo")
    folder.write("lowercheck.yaml", "targets: vulkan\nmodels:\n  m: {factory: 'model.py:build'}\n")
    folder.write(
        "model.py",
        """
        import torch

        class Model(torch.nn.Module):
            def forward(self, x):
                return x.tanh().topk(2).values

        def build():
            return Model(), (torch.ones(4, 8),)
        """,
    )
    return folder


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
def _own_root(tmp_path_factory):
    """A command does not fork from a worker that has imported libraries for other tests' models."""
    with Engine(reused=True, jobs=1) as engine:
        folder = Folder(tmp_path_factory.mktemp("équipe with spaces").resolve(), engine)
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
