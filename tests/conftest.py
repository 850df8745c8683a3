import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from lowercheck import api
from lowercheck.config.load import load_plan
from lowercheck.run.engine import Engine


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
        return subprocess.run(
            [sys.executable, "-P", "-m", "lowercheck", *args],
            cwd=self.path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )


@pytest.fixture(scope="session")
def _warm(tmp_path_factory):
    with Engine(reused=True, jobs=2) as engine:
        yield Folder(tmp_path_factory.mktemp("répo with spaces").resolve(), engine)


@pytest.fixture
def repo(_warm):
    """An empty folder. It is always the same one, since a warm worker belongs to its folder."""
    for entry in _warm.path.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    return _warm
