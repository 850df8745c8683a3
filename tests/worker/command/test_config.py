from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.config.load import load_plan
from lowercheck.errors import ConfigError
from lowercheck.github import install
from lowercheck.policy.programs import counterparts, name_programs
from lowercheck.results import Program, Result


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


def named(programs):
    results = [
        Result(model="", target="", program=Program(backends=[one], file=file)) for file, one in programs
    ]
    name_programs("m", results)
    return {one.target: one.program.file for one in results}


BACKEND = st.sampled_from(["vulkan", "xnnpack"])
PROGRAMS = st.dictionaries(
    st.sampled_from(["a.pte", "b.pte", "x/a.pte", "x/A.pte", "2.pte"]), BACKEND, min_size=1
)


@settings(derandomize=True, deadline=None)
@given(PROGRAMS, PROGRAMS)
def test_a_program_is_followed_by_its_file(before, now):
    old, new = named(before.items()), named(now.items())
    assert len({name.lower() for name in old}) == len(before)
    found = counterparts(old, new)
    assert len(set(found.values())) == len(found)
    assert all(new[found[name]] == file for name, file in old.items() if file in now)


@pytest.mark.parametrize(
    ("command", "script", "extras"),
    [
        ("python a.py", "from executorch.backends.xnnpack import partition", []),
        ("python -m a", "from executorch.backends.arm.ethosu import EthosUPartitioner", ["ethos-u"]),
        ("python -m executorch.backends.arm.scripts.aot_arm_compiler -t ethos-u55-128", "", ["ethos-u"]),
    ],
)
def test_the_action_installs_the_tools_that_a_command_names(tmp_path, command, script, extras):
    (tmp_path / "a.py").write_text(script)
    tools = install._needed_tools(
        plan(tmp_path, f"command: {command}"), SimpleNamespace(python_version=[3, 11])
    )
    assert [one.extra.replace("_", "-") for one in tools] == extras
