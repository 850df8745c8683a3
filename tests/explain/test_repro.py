"""Reproducers of real failures. A script is there only once it has been run without lowercheck."""

import msgspec
import pytest

from lowercheck.errors import LowercheckError
from lowercheck.explain import repro
from lowercheck.jobs import Reproduction
from lowercheck.results import Crash, Result

SKIP_CONCAT = "return torch.cat((x, F.hardtanh(self.secret_conv(x), 0, 6)), 1).flatten(1)"
MANY_KINDS = """\
with torch.autocast("cpu", enabled=False):
    x = x * 2
y = torch.cond(x.sum() > 0, lambda t: t.cos(), lambda t: t.sin(), (x,))
self.secret_count.add_(1)
return torch.special.i0(y.split(3, 1)[0]).masked_fill(self.secret_count > 0, float("-inf"))"""


def reproduced(explainer, folder, weights=False, seconds=300):
    explainer.reproduce(folder, weights=weights, seconds=seconds)
    return explainer.explanations[0].reproduction


def test_a_crash_comes_down_to_its_operator(explainer, shown, tmp_path):
    found = explainer(MANY_KINDS, "vulkan", settings="options: {nn_module_blocklist: [secret_conv]}")
    made = reproduced(found, tmp_path / "new")
    assert (made.problem, made.operators) == (None, 1)
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["repro.py"]
    script = (tmp_path / "new/repro.py").read_text()
    assert "aten.special_i0.default(x1)" in script
    assert "secret" not in script.lower()
    assert "lowercheck" not in script
    assert f"{made.operators_before} operators to 1" in shown(found)

    with pytest.raises(LowercheckError, match=r"repro\.py exists"):
        reproduced(found, tmp_path / "new")
    assert (tmp_path / "new/repro.py").read_text() == script


@pytest.mark.slow
def test_a_mismatch_keeps_the_operators_that_make_it(explainer, tmp_path):
    made = reproduced(explainer(SKIP_CONCAT, "tosa-int", example="torch.randn(1, 4, 4, 4)"), tmp_path)
    assert (made.problem, made.operators_before, made.operators) == (None, 4, 3)
    script = (tmp_path / "repro.py").read_text()
    assert "tosa_reference_model.run" in script
    assert "secret" not in script.lower()


@pytest.mark.slow
def test_a_failure_that_needs_the_values_says_so(explainer, tmp_path):
    settings = "passes: [executorch.backends.arm._passes:InsertInt32CastsAfterInt64PlaceholdersPass]"
    found = explainer("return x.float()", "tosa-fp", example="torch.tensor([2**31 + 5])", settings=settings)
    assert "--with-weights" in reproduced(found, tmp_path, seconds=0).problem
    assert list(tmp_path.iterdir()) == []
    assert reproduced(found, tmp_path, weights=True, seconds=0).problem is None
    assert sorted(file.name for file in tmp_path.iterdir()) == ["repro.py", "tensors.pt"]


def test_a_failure_of_the_teams_own_pass_is_not_executorchs(repo, explainer, tmp_path):
    repo.write("ours.py", "def broken(module):\n    raise KeyError\n")
    made = reproduced(explainer("return x.relu()", "vulkan", settings="passes: [ours.py:broken]"), tmp_path)
    assert made.problem == "the failure does not happen without your own ours.py:broken"
    assert list(tmp_path.iterdir()) == []


def test_leftovers_have_no_reproducer(explainer, tmp_path):
    made = reproduced(explainer("return x.sort().values", "vulkan"), tmp_path)
    assert made.problem == "there is neither a crash nor a mismatch"


@pytest.mark.parametrize(
    ("script", "difference", "problem"),
    [
        ("raise KeyError", None, None),
        ("pass", None, "does not fail"),
        ("raise ValueError", None, "in another way"),
        ("import lowercheck\nraise KeyError", None, "ModuleNotFoundError"),
        ("raise KeyError('Greatest absolute difference: 1.01 at')", 1.0, None),
        ("raise KeyError('Greatest absolute difference: 7 at')", 1.0, "another difference"),
    ],
)
def test_only_a_script_that_fails_the_same_way_is_delivered(tmp_path, script, difference, problem):
    def worker(extras):
        draft = tmp_path / extras.reproducer.folder
        (draft / "repro.py").write_text(script)
        made = Reproduction(files=["repro.py"], signs=["KeyError"], difference=difference)
        (draft / Reproduction.FILE).write_bytes(msgspec.json.encode(made))
        return Result(model="m", target="t")

    failure = Result(model="m", target="t", error=Crash(stage="lower", type="KeyError", message=""))
    made = repro.reproduce(worker, failure, tmp_path, weights=False, seconds=1, timeout=60)
    assert problem in made.problem if problem else made.problem is None
    assert (tmp_path / "repro.py").exists() == (problem is None)
