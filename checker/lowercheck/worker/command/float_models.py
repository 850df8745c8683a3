"""Keeping the float model when a script quantises it in place."""

import contextlib
import copy
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from lowercheck.worker.compat.entry_points import Step

_floats = WeakIdKeyDictionary()  # each module that `quantize_` has changed, as it was before


def quantize_in_place(step: Step) -> Any:
    """torchao's `quantize_` replaces parameters, so a copy that shares them stays the float model."""
    if isinstance(model := step.argument(0, "model"), torch.nn.Module) and model not in _floats:
        with contextlib.suppress(Exception):  # only the figures of quality need it
            _floats[model] = _float_copy(model)
    return step()


def in_floats(model: object) -> torch.nn.Module | None:
    """The model as it was before `quantize_`."""
    if not isinstance(model, torch.nn.Module) or not any(part in _floats for part in model.modules()):
        return None
    return _float_copy(model)


def _float_copy(model: torch.nn.Module) -> torch.nn.Module:
    shared = {id(parameter): parameter for parameter in model.parameters()}
    return copy.deepcopy(
        model, shared | {id(part): _floats[part] for part in model.modules() if part in _floats}
    )
