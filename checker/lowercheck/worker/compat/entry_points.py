"""Where torch, torchao and ExecuTorch define the public steps of an export."""

from collections.abc import Callable
from typing import Any

from executorch.exir import EdgeProgramManager
from torch.export import ExportedProgram

from lowercheck.worker.compat.patching import wrap

_PROGRAM = "executorch.exir.program._program"
_PT2E = "torchao.quantization.pt2e.quantize_pt2e"
_PLACES = {
    "export": ["torch.export:export"],
    "prepare": [f"{_PT2E}:prepare_pt2e", f"{_PT2E}:prepare_qat_pt2e"],
    "convert": [f"{_PT2E}:convert_pt2e"],
    "to_edge": [f"{_PROGRAM}:to_edge", f"{_PROGRAM}:to_edge_transform_and_lower"],
    "transform": [f"{_PROGRAM}:EdgeProgramManager.transform"],
    "to_backend": [f"{_PROGRAM}:EdgeProgramManager.to_backend"],
    "to_executorch": [f"{_PROGRAM}:EdgeProgramManager.to_executorch"],
    "emit": ["executorch.exir.emit._emit_program:emit_program"],
    "quantize_": ["torchao.quantization.quant_api:quantize_"],
}


class Step:
    """One call of an entry point, which has not been made yet."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self._args, self._kwargs = function, args, kwargs

    def __call__(self) -> Any:
        return self.function(*self._args, **self._kwargs)

    def argument(self, position: int, keyword: str) -> Any:
        return self._args[position] if position < len(self._args) else self._kwargs.get(keyword)


def programs_of(manager: EdgeProgramManager) -> dict[str, ExportedProgram]:
    """In the order in which they were given. The public `methods` is a set."""
    return dict(manager._edge_programs)


def prepares_training(step: Step) -> bool:
    return step.function.__name__ == "prepare_qat_pt2e"


def intercept(name: str, handler: Callable[[Step], Any]) -> None:
    for place in _PLACES[name]:
        wrap(place, lambda stock, /, *args, **kwargs: handler(Step(stock, args, kwargs)), everywhere=True)
