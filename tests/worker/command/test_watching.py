"""What the script sees, and every way in which it can end."""

import json
import os
import sys
from pathlib import Path

import pytest

from lowercheck.errors import LowercheckError

SEES = """
import json
seen = [sys.argv, os.getcwd(), __name__, sys.modules["__main__"].Net is Net, sys.path[0]]
variables = [os.environ.get(name) for name in ("MODE", "OMP_NUM_THREADS", "PYTHONPATH", "TMPDIR")]
print(json.dumps([*seen, variables]))
save()
"""


@pytest.mark.parametrize("how", ["MODE=a python export.py", "env MODE=a python -u -m export"])
def test_what_the_script_sees(team, how):
    result = team.run(SEES, command=f"{how} --to 'b c'")["m/portable"]
    lines = Path(result.program.log).read_text().splitlines()
    argv, *seen = json.loads(next(line for line in lines if line.startswith("[[")))
    variables = ["a", *map(os.environ.get, ("OMP_NUM_THREADS", "PYTHONPATH", "TMPDIR"))]
    assert seen == [str(team.path), "__main__", True, str(team.path), variables]
    assert (Path(argv[0]).name, argv[1:], result.status) == ("export.py", ["--to", "b c"], "pass")


def test_a_console_program(team):
    team.write("tool", f"#!{sys.executable}\nimport export\nexport.save()\n").chmod(0o755)
    assert team.run("", command="./tool")["m/portable"].program.file == "model.pte"


CHILD = "import subprocess; subprocess.run([sys.executable, '-c', {!r}], check=True)"
FORK = "import multiprocessing as m; m.get_context('fork').Process(target=save, args=['/dev/null']).start()"


@pytest.mark.parametrize(
    ("code", "kind", "cause"),
    [
        ("print('no such board'); sys.exit(3)", "SystemExit", "it exited with status 3\nno such board"),
        ("sys.exit('bad flag')", "SystemExit", "bad flag"),
        ("os._exit(4)", "SystemExit", "status 4"),
        ("raise KeyError('size')", "KeyError", "size"),
        ("print('nothing to do')", "CommandError", "without emitting a program"),
        ("os.abort()", "SIGABRT", "its process died"),
        ("os.execv(sys.executable, ['python', '-V'])", "CommandError", "hands over to another program"),
        ("save(); sys.exit(1)", "SystemExit", "status 1"),
        ("save(); open('model.pte', 'ab').write(b'!')", "CommandError", "it wrote model.pte, whose bytes"),
        (f"save(); {FORK}", "CommandError", "in a child process"),
        ("save(); " + CHILD.format("open('b.pte', 'w').write('?')"), "CommandError", "it wrote b.pte"),
    ],
)
def test_a_command_that_fails(team, code, kind, cause):
    error = team.run(code)["m/command"].error
    assert (error.stage, error.type, team.report.passed) == ("command", kind, False)
    assert cause in error.message


SPAWN = """import multiprocessing; del __file__; os.environ["PYTHONPATH"] = "other"
multiprocessing.get_context("spawn").Process(target=exec, args=[{!r}]).start()"""


@pytest.mark.parametrize("start", [CHILD, SPAWN], ids=["subprocess", "multiprocessing"])
def test_a_child_that_emits_elsewhere_is_not_passed(team, start):
    team.write("child/executorch/__init__.py", "")  # importing the real one would take ten seconds
    team.write("child/executorch/exir/emit.py", "def emit_program(): pass")
    child = "import sys; sys.path.insert(0, 'child'); import executorch.exir.emit as e; e.emit_program()"
    assert "in a child process" in team.run("save(); " + start.format(child))["m/command"].error.message


def test_a_harmless_child_keeps_its_status_and_its_pipe(team):
    code = """
    import subprocess
    child = subprocess.Popen(["sh", "-c", "cat; exit 7"], stdin=subprocess.PIPE)
    save()
    child.stdin.close()
    assert child.wait() == 7
    """
    assert [one.status for one in team.run(code, "timeout: 60").values()] == ["pass"]


def test_a_time_out_names_the_line(team):
    error = team.run("import time\ntime.sleep(60)", "timeout: 1")["m/command"].error
    assert (error.type, error.file, error.line) == (
        "Timeout",
        "export.py",
        team.line_of("export.py", "sleep"),
    )


BROKEN = """
def broken(module):
    raise ValueError("no")
try:
    lowered(transform_passes=[broken])
except Exception:
    {}
"""


def test_a_crash_that_the_script_turns_into_an_exit_keeps_its_pass(team):
    (result,) = team.run(BROKEN.format("sys.exit(1)")).values()
    assert (result.error.stage, result.error.pass_, result.error.type) == ("lower", "broken", "ValueError")


def test_a_fallback_after_a_crash_is_a_warning(team):
    result = team.run(BROKEN.format("save()"))["m/portable"]
    assert (result.status, [one.level for one in result.findings]) == ("pass", ["warning"])


def test_a_file_that_is_completed_at_exit(team):
    result = team.run("file = open('a.bin', 'wb')\nfile.write(lowered().to_executorch().buffer)")[
        "m/portable"
    ]
    assert (result.program.file, team.report.passed) == ("a.bin", True)


def test_weights_that_were_not_written(team):
    code = """
    from executorch.exir import ExecutorchBackendConfig
    to_edge(exported()).to_executorch(ExecutorchBackendConfig(external_constants=True)).save("model.pte")
    """
    assert "which the command did not write" in team.run(code)["m/portable"].findings[0].message


@pytest.mark.parametrize(
    ("code", "begins"),
    [
        ("save(edge=lowered(transform_passes=[Double()]))", None),
        ("save(edge=lowered(partitioner=xnnpack()).transform([Negate()]))", "Negate"),
        ("save(edge=lowered(Negate()(exported().module()).graph_module))", None),
    ],
    ids=["weights in place", "after partitioning", "between exports"],
)
def test_a_wrong_pass_anywhere_in_the_script(team, code, begins):
    passes = """
    from torch.fx.passes.infra.pass_base import PassBase, PassResult
    from executorch.exir.dialects._ops import ops
    NET = Net()
    Net = lambda: NET

    class Double(PassBase):
        def call(self, module):
            NET.linear.weight.data.mul_(2)
            return PassResult(module, True)

    class Negate(PassBase):
        def call(self, module):
            end = module.graph.output_node()
            last = end.all_input_nodes[0]
            neg = torch.ops.aten.neg.default if "linear" in last.name else ops.edge.aten.neg.default
            with module.graph.inserting_before(end):
                node = module.graph.call_function(neg, (last,))
            node.meta.update(last.meta)
            end.replace_input_with(last, node)
            module.recompile()
            return PassResult(module, True)
    """
    numerics = team.run(f"{passes}\n    {code}").popitem()[1].numerics
    assert numerics.status == "mismatch" and begins in (None, numerics.pass_)


def test_each_program_is_held_against_the_model_as_it_was(team):
    code = """
    net = Net()
    save("a.pte", lowered(net))
    net.linear.weight.data.mul_(2)
    save("b.pte", lowered(net))
    """
    assert [one.numerics.status for one in team.run(code).values()] == ["match", "match"]


def test_settings_samples_and_selection(team, tmp_path):
    team.write("data.py", "import torch\nCALLS = [torch.ones(4, 8)] * 3")
    code = "save('a.pte'); save('b.pte')"
    settings = "samples: data.py:CALLS\n    per_target: {portable-b: {max_size: 10}}"
    results = team.run(code, settings, emit=tmp_path)
    found = {one.target: (one.status, one.numerics.samples) for one in results.values()}
    assert found == {"portable-a": ("pass", 3), "portable-b": ("fail", 3)}
    assert (tmp_path / "m.portable-b.pte").read_bytes() == (team.path / "b.pte").read_bytes()
    assert list(team.check(targets=["portable"])) == ["m/portable-a", "m/portable-b"]
    assert list(team.check(targets=["portable-a"])) == ["m/portable-a"]
    assert team.report.not_checked == ["m/portable-b"]
    with pytest.raises(LowercheckError, match="did you mean 'portable-a'"):
        team.check(targets=["portble-a"])


def test_a_budget_for_a_program_that_is_gone_fails(team):
    result = team.run("save()", "per_target: {vulkan: {max_size: 10}}")["m/portable"]
    assert result.status == "fail" and "`per_target` names `vulkan`" in result.findings[0].message
