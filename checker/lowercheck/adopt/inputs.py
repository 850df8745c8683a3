"""Guessing a model's inputs from the names of its parameters and from its first layer."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from lowercheck.adopt.classes import ancestry, is_library_model, method
from lowercheck.adopt.project import Module, Project
from lowercheck.adopt.signatures import arguments_of, parameters, required

Guess = list[int] | dict[str, Any]  # one tensor, as the config spells it

_IMAGE = [1, 3, 224, 224]
_TOKENS = {"shape": [1, 16], "dtype": "int64"}  # zeros and ones, which any vocabulary has
_BY_NAME: dict[str, Guess] = {
    r".*(_ids|tokens)|ids|idx": _TOKENS,
    r"(attention|attn)_mask|mask": _TOKENS | {"range": [1, 1]},
    r"input_features": [1, 80, 3000],
    r"input_values|waveform": [1, 16000],
}
_SPATIAL_SIZES = {"Linear": [], "Conv1d": [128], "Conv2d": [224, 224], "Conv3d": [16, 32, 32]}
_VISION = re.compile(
    r"torchvision|timm|torch\.hub|.*(Image|Vi[Ts]|ResNet|Conv[Nn]e[Xx]t|Swin|Dino|Detr|MobileNet)"
)
_FOR_IMAGES = re.compile(r"(?i)(conv|2d)\w*$")
_MOST_NESTED = 3


def guess_inputs(project: Project, name: str, arguments: dict[str, Any]) -> list[Guess]:
    """`name` is a class of the project's or a library's model, built with `arguments`."""
    first = _first_layer(project, name, arguments) or _IMAGE
    forward = method(project, name, "forward")
    if forward is None:
        return [first]
    module, signature = forward
    first = _as_tried(project, module, first)
    keyword_only = {argument.arg for argument in signature.args.kwonlyargs}
    guesses = []
    for parameter in required(signature) or list(parameters(signature))[:1]:
        guess = next(
            (guess for pattern, guess in _BY_NAME.items() if re.fullmatch(pattern, parameter)), first
        )
        if parameter in keyword_only:
            guess = (guess if isinstance(guess, dict) else {"shape": guess}) | {"keyword": parameter}
        guesses.append(guess)
    return guesses or [first]


def _first_layer(project: Project, name: str, arguments: dict[str, Any], depth: int = 0) -> Guess | None:
    if library := next(filter(is_library_model, ancestry(project, name)), None):
        return _IMAGE if _VISION.match(library) else _TOKENS
    found = method(project, name, "__init__")
    if found is None or depth > _MOST_NESTED:
        return None
    module, constructor = found
    known = _sizes(parameters(constructor), {}) | arguments
    for called, call in project.calls(module, constructor):
        if guess := _input_of(project, called, call, known, depth):
            return guess
        if _FOR_IMAGES.search(called):  # what follows it, often a Linear, says nothing about the input
            return _IMAGE
    return None


def _as_tried(project: Project, module: Module, guess: Guess) -> Guess:
    """The shape of a random tensor in the model's own file, as in a self-test, if it fits the guess."""
    for called, call in project.calls(module, module.tree):
        if called in ("torch.randn", "torch.rand") and call.args and isinstance(guess, list):
            sizes = [getattr(size, "value", None) for size in getattr(call.args[0], "elts", call.args)]
            shape = [size for size in sizes if type(size) is int]
            if len(shape) == len(sizes) == len(guess) and shape[1] == guess[1]:
                return [1, *shape[1:]]
    return guess


def _input_of(
    project: Project, called: str, call: ast.Call, known: dict[str, Any], depth: int
) -> Guess | None:
    layer = called.removeprefix("torch.nn.")
    if layer == "Embedding":
        return _TOKENS
    if layer in _SPATIAL_SIZES:
        sizes = _sizes(arguments_of(call, ["in_channels"]), known)
        width = sizes.get("in_channels", sizes.get("in_features", 16 if layer == "Linear" else 3))
        return [1, width, *_SPATIAL_SIZES[layer]]
    constructor = method(project, called, "__init__")
    passed = _sizes(arguments_of(call, list(parameters(constructor[1]))), known) if constructor else {}
    return _first_layer(project, called, passed, depth + 1)


def _sizes(expressions: Mapping[str, ast.expr | None], known: dict[str, Any]) -> dict[str, int]:
    """Those that are whole numbers, or parameters whose value is known."""
    values = {
        name: known.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", None)
        for name, node in expressions.items()
    }
    return {name: value for name, value in values.items() if type(value) is int and value > 0}
