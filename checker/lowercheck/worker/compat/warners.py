"""The modules of ExecuTorch whose warnings concern a program's correctness."""

from typing import NamedTuple


class Warner(NamedTuple):
    kind: str
    title: str
    a_run_settles_it: bool = False


WARNERS = {
    "executorch.exir.emit._emitter": Warner(
        "lost-start-value", "a buffer which the model updates loses its start value", a_run_settles_it=True
    ),
    "executorch.backends.arm._passes.decompose_softmax_pass": Warner(
        "masked-softmax", "attention goes wrong where a whole row is masked"
    ),
}
