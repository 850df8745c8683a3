"""Targets share a stage only where its inputs are the same."""

MODEL = """
import torch
from torch import nn

def build():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True)), (torch.randn(1, 3, 8, 8),)

def quiet():
    return [(torch.randn(1, 3, 8, 8),) for _ in range(3)]

def loud():
    return [(5 * torch.randn(1, 3, 8, 8),) for _ in range(3)]
"""
CONFIG = """
targets: [tosa-int, loud, coarse, ethos-u85]
quantize: {calibration: 'model.py:quiet'}
variants:
  loud: {base: tosa-int, quantize: {calibration: 'model.py:loud'}}
  coarse: {base: tosa-int, quantize: {calibration: 'model.py:quiet', per_channel: false}}
models:
  m: {factory: 'model.py:build'}
"""


def test_a_shared_stage_gives_what_the_pair_would_have_worked_out(repo, tmp_path):
    repo.write("model.py", MODEL)
    together = repo.check(CONFIG, emit=tmp_path)  # which the cache cannot answer
    left = list(repo.engine._pool._scratch.glob("shared/*"))
    assert len(left) == 2 * 3  # a calibration and a simulation each, and none for the last
    assert len({result.pte_sha256 for result in together.values()}) == 4
    alone, shared = repo.check_one(targets=["ethos-u85"], emit=tmp_path), together["m/ethos-u85"]
    assert alone.numerics.evidence == "simulated"
    assert (shared.pte_sha256, shared.numerics) == (alone.pte_sha256, alone.numerics)
