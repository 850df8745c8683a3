import pytest

from lowercheck.config.load import load_plan
from lowercheck.errors import ConfigError


def plan(tmp_path, entry, top=""):
    return load_plan(tmp_path / "lowercheck.yaml", f"{top}\nmodels:\n  m:\n    {entry}\n")


@pytest.mark.parametrize(
    "written", ["python a.py --n 1 'b c'", "[python, a.py, --n, 1, b c]", "python a.py \\\n      --n 1 'b c'"]
)
def test_words(tmp_path, written):
    (pair,) = plan(tmp_path, f"command: {written}", "targets: vulkan").pairs
    assert pair.source.command == ("python", "a.py", "--n", "1", "b c")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("command: python a.py && python b.py", "no shell runs the command"),
        ("command: bash export.sh", "can watch only Python"),
        ("command: uv run python a.py", "put `uv run` before `lowercheck`"),
        ("command: python", "needs a script or a module"),
        ("command: python -O a.py", "cannot pass on Python's option '-O'"),
        ("command: python a.py 'b", "cannot be split"),
        ("command:", "names no program"),
        ("{command: python a.py, quantize: true}", "'quantize' has no effect on a command"),
        ("{command: python a.py, per_target: {vulkan: {options: {}}}}", "'options' has no effect"),
        ("{command: python a.py, factory: 'a:b'}", "has both"),
    ],
)
def test_refusals(tmp_path, entry, cause):
    with pytest.raises(ConfigError, match=cause):
        plan(tmp_path, entry)
