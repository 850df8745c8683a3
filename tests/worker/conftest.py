import importlib.metadata
import shutil
from pathlib import Path

import pytest

import lowercheck

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture(scope="session")
def release():
    return importlib.metadata.version("executorch").partition("+")[0]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = shutil.copytree(CASES, tmp_path_factory.mktemp("cases"), dirs_exist_ok=True)
    report = lowercheck.check(folder, all_passes=True)
    return {f"{result.model}/{result.target}": result for result in report.results}
