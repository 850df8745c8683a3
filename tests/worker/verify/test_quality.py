"""Quantisation's quality, on a small classifier, against figures worked out here from the .pte."""

import math

import pytest
import torch

from lowercheck.policy.findings import findings_of

MODEL = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.middle, self.last = (torch.nn.Linear(16, 16) for _ in range(3))
        self.last.bias.data.fill_(-7)  # as in a trained classifier, most of the output is an offset

    def forward(self, x):
        return self.last(self.middle(self.first(x)).relu())

def data(seed=1):
    return [(x,) for x in torch.randn(6, 4, 16, generator=torch.Generator().manual_seed(seed)) * 8]

def build():
    return Net(), data()[0]

def lopsided():
    model, example = build()
    model.middle.weight.data[0, 0] = 60  # one weight takes all of the range
    model.last.weight.data[:, 0] = 0
    return model, example

def good():
    return data(2)

def unscaled():
    return [(x * 255,) for (x,) in good()]

def faint():
    return [(x / 255,) for (x,) in good()]

def classes(program):
    return len({int(top) for _ in range(8) for top in program(torch.randn(4, 16) * 8).argmax(1)})
"""


@pytest.fixture
def check(repo):
    repo.write("model.py", MODEL)

    def run(calibration="good", settings="samples: model.py:data", factory="build", **request):
        own = f", calibration: 'model.py:{calibration}'" if calibration else ""
        lines = [f"factory: model.py:{factory}", f"quantize: {{weights: int8{own}}}", *settings.split("; ")]
        entry = "".join(f"    {line}\n" for line in lines)
        return repo.check_one(f"targets: xnnpack\nmodels:\n  m:\n{entry}", **request)

    return run


def said(result):
    (finding,) = (one for one in findings_of(result) if one.kind == "quality")
    return finding.message + "\n" + "\n".join(f"{label}: {text}" for label, text in finding.why)


@pytest.mark.every_release
def test_the_figures_are_those_of_the_program(check, repo, tmp_path):
    from executorch.runtime import Runtime

    from lowercheck.worker.compat.runtime import add_quantized_kernels

    result = check(emit=tmp_path)
    names = {}
    exec(MODEL, names)
    torch.manual_seed(0)
    model = names["Net"]().requires_grad_(False)
    add_quantized_kernels()
    program = Runtime.get().load_program(tmp_path / "m.xnnpack.pte").load_method("forward")
    exact = torch.cat([model(*call) for call in names["data"]()])
    given = torch.cat([program.execute(call)[0].clone() for call in names["data"]()])
    quality = result.numerics.quality
    assert (result.status, quality.calls, quality.answers, quality.has_scores) == ("pass", 6, 24, True)
    assert quality.snr == pytest.approx(20 * math.log10(exact.norm() / (exact - given).norm()), abs=0.1)
    assert quality.agreeing == (exact.argmax(1) == given.argmax(1)).sum()
    assert not quality.stray_inputs


@pytest.mark.parametrize(("calibration", "how"), [("unscaled", "a small part of"), ("faint", "far outside")])
def test_a_ruined_calibration_fails_by_default(check, calibration, how):
    result = check(calibration, settings="require: none")
    assert (result.status, result.numerics.faults) == ("fail", [])
    assert said(result).startswith("quantisation leaves mostly noise")
    assert f"{how} its calibrated range" in said(result)


def test_a_limit_of_ones_own_replaces_the_floor(check):
    assert check("faint", settings="min_snr: -20").status == "pass"
    failed = check("faint", settings="min_snr: 60; min_agreement: 0.9")
    assert "under the `min_snr` of 60" in said(failed)
    assert "under the `min_agreement` of 0.9" in said(failed)


def test_the_layer_that_loses_most_is_named(check):
    worst = check(factory="lopsided").numerics.quality.layers[0]
    assert (worst.module, worst.share > 0.9) == ("middle", True)


def test_a_metric_is_given_the_program(check):
    result = check(settings="metric: {function: 'model.py:classes', min: 17}")
    assert 4 < result.numerics.quality.metric <= 16  # each call had new random inputs
    assert "under the `metric.min` of 17" in said(result)


def test_a_metric_that_gives_no_number_fails(check):
    result = check(settings="metric: {function: 'builtins:repr'}")
    assert (result.status, result.numerics.status) == ("fail", "failed")
    assert "must return a finite number" in result.numerics.faults[0].reason


def test_a_random_output_is_not_taken_for_noise(repo):
    repo.write("model.py", MODEL)
    repo.edit("model.py", "self.first(x)).relu())", "self.first(x)).relu()), torch.rand(4, 8)")
    result = repo.check_one("""
        allow: ['*']
        models:
          m: {factory: 'model.py:build', samples: 'model.py:good', targets: xnnpack, quantize: true}
        """)
    assert (result.status, result.numerics.reason) == ("pass", "output 1 is random")
    assert (result.numerics.quality.output, result.numerics.quality.snr > 20) == ("output 0", True)
