import shlex
import sys
from pathlib import Path

import pytest

DEVICE = Path(__file__).with_name("device.py").read_text(encoding="utf-8")
ON_PHONE = Path(__file__).parents[3] / "examples/runner/on_phone.py"
PYTHON = shlex.quote(sys.executable)
MODELS = """
import torch

class Sum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 4))

    def forward(self, x):
        return self.total.add_(x) * 2.0

class Twice(torch.nn.Module):
    def forward(self, x):
        return x + x

def summing():
    return Sum(), (torch.randn(2, 4),)

def twice():
    return Twice(), (torch.randn(2, 4),)

def sized():
    shapes = ({0: torch.export.Dim("rows", min=2, max=6)},)
    return {"model": Twice(), "args": (torch.randn(3, 4),), "dynamic_shapes": shapes}
"""
ADB = """
#!/bin/sh
verb=$1; shift
case $verb in
  shell) exec sh -c "$(echo "$1" | sed "s#/data/local/tmp#phone#g")";;
  *) for word; do shift; set -- "$@" "$(echo "$word" | sed "s#/data/local/tmp#phone#")"; done; cp -r "$@";;
esac
"""


@pytest.fixture
def check(repo):
    repo.write("models.py", MODELS)
    repo.write("device.py", DEVICE)

    def check(model, flaw="none", target="vulkan", runner=None, timeout=900):
        runner = runner or f"{PYTHON} device.py --flaw {flaw}"
        return repo.check_one(f"""
            allow: ['*']
            timeout: {timeout}
            variants: {{phone: {{base: {target}, runner: "{runner}", require: ran}}}}
            models: {{m: {{factory: 'models.py:{model}', targets: phone}}}}
            """)

    return check


@pytest.mark.parametrize(
    ("model", "flaw", "calls"), [("twice", "none", 1), ("summing", "none", 3), ("summing", "quiet", 3)]
)
def test_a_runner_gives_the_evidence_of_a_run(check, model, flaw, calls):
    result = check(model, flaw)
    assert (result.status, result.numerics.status, result.numerics.calls) == ("pass", "match", calls)
    assert result.numerics.evidence == "ran"


@pytest.mark.parametrize(
    ("model", "flaw", "words"),
    [
        ("twice", "exits", "the runner exited with 3"),
        ("summing", "exits", "the runner exited with 3"),
        ("twice", "silent", "output 0 is missing"),
        ("summing", "short", "output 0 has 28 bytes, not 32"),
    ],
)
def test_a_runner_that_fails_fails_the_pair_with_its_log(check, model, flaw, words):
    result = check(model, flaw)
    assert (result.status, result.numerics.status) == ("fail", "failed")
    assert words in result.numerics.reason
    assert "the device is warm" in result.numerics.reason


def test_a_runner_that_hangs_fails_the_pair(check):
    check("twice")
    numerics = check("twice", "hangs", timeout=10).numerics
    assert (numerics.faults[0].kind, "the device is warm" in numerics.reason) == ("timeout", True)


@pytest.mark.parametrize(("model", "flaw"), [("twice", "wrong"), ("summing", "forgets")])
def test_wrong_numbers_from_a_runner_are_a_mismatch(check, model, flaw):
    numerics = check(model, flaw, "xnnpack").numerics
    assert (numerics.status, numerics.pass_) == ("mismatch", "the runner")


def test_sizes_that_a_runner_cannot_carry_are_named(check):
    numerics = check("sized").numerics
    assert (numerics.status, numerics.evidence, numerics.calls) == ("partial", "ran", 3)
    assert numerics.reason == "a runner cannot carry sizes other than the largest"


def test_what_a_wrapper_calls_is_part_of_the_cache_key(repo, check):
    repo.write("wrapper.sh", f'#!/bin/sh\nexec {PYTHON} "$(dirname "$0")/device.py" "$@"').chmod(0o755)
    assert [check("twice", runner="wrapper.sh").cached for _ in range(2)] == [False, True]
    repo.edit("device.py", "else 2", "else 4")
    assert check("twice", runner="wrapper.sh").status == "fail"


@pytest.mark.parametrize("model", ["twice", "summing"])
def test_the_example_wrapper_carries_calls_over_adb(repo, check, model):
    repo.write("bin/adb", ADB).chmod(0o755)
    repo.write("phone/executor_runner", f'#!/bin/sh\nexec {PYTHON} device.py "$@"').chmod(0o755)
    numerics = check(
        model, runner=f"env PATH=bin:/usr/bin:/bin {PYTHON} {shlex.quote(str(ON_PHONE))}"
    ).numerics
    assert (numerics.status, numerics.evidence) == ("match", "ran")
    assert [path.name for path in (repo.path / "phone").iterdir()] == ["executor_runner"]
