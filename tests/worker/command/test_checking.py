"""Each way to export, in one script, against the same script run without lowercheck."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.every_release
SCRIPT = Path(__file__).with_name("flows.py")


@pytest.fixture(scope="module")
def ran(_own_root, tmp_path_factory):
    """The results by their file's name, and the digests of the files from each run."""
    stock = tmp_path_factory.mktemp("stock")
    subprocess.run([sys.executable, SCRIPT], cwd=stock, check=True, capture_output=True)
    for old in _own_root.path.glob("*.pt?"):
        old.unlink()
    shutil.copy(SCRIPT, _own_root.path)
    results = _own_root.check("models: {m: {command: python flows.py}}")
    assert [one.error for one in results.values() if one.error] == []
    digests = (
        {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.glob("*.pt?")}
        for folder in (stock, _own_root.path)
    )
    return {Path(one.program.file).stem: one for one in results.values()}, *digests


@pytest.fixture
def of(ran):
    return ran[0]


def line_of(text):
    return next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1) if text in line)


def test_the_bytes_judged_are_those_of_the_script_alone(ran):
    results, stock, ours = ran
    assert ours == stock and len(stock) == 13
    assert {one.program.file: one.pte_sha256 for one in results.values()}.items() <= stock.items()


def test_programs_are_named_by_their_backends_and_files(of):
    assert (of["plain"].target, of["external"].target) == ("xnnpack-plain", "portable-external")


def test_every_sound_program_runs_and_matches(of):
    found = {name: (one.numerics.status, one.numerics.evidence) for name, one in of.items()}
    others = {"wrong": ("mismatch", "ran"), "training": ("skipped", "none")}
    assert found == dict.fromkeys(of, ("match", "ran")) | others


def test_the_kernel_of_an_operator_that_has_overloads_for_plain_numbers(of):
    assert {one.op: one.kernel for one in of["training"].leftovers}["aten.pow.Tensor_Scalar"] == "portable"


def test_a_leftover_has_its_line(of):
    (leftover,) = of["plain"].leftovers
    assert (leftover.op, leftover.file, leftover.line) == (
        "aten.cumsum.default",
        "flows.py",
        line_of("cumsum"),
    )
    assert {one.reason for one in of["external"].leftovers} == {"no partitioner was given this method"}


def test_a_chain_leaves_nothing(of):
    assert (of["chained"].partitions, of["chained"].leftovers) == (2, [])


def test_methods(of):
    assert {name: one.constant for name, one in of["methods"].methods.items()} == {
        "a": False,
        "b": False,
        "size": True,
    }
    assert of["methods"].partitions == 2


def test_a_wrong_pass_is_named_only_in_the_program_that_has_it(of):
    assert of["wrong"].numerics.pass_ == "DropRelu"
    assert [name for name, one in of.items() if any(each.team for each in one.rewrites)] == ["wrong"]


@pytest.mark.parametrize("name", ["pt2e", "integers", "torchao", "recipe"])
def test_quantisation_loss(of, name):
    assert 0.0005 < of[name].numerics.quantization_loss < 0.3
    assert of["plain"].numerics.quantization_loss is None
