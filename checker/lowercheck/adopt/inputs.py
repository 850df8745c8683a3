"""Guessing a model's inputs: from an example in the project, or from its first layer and the data's size."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from lowercheck.adopt.classes import ancestry, is_library_model, is_module, method
from lowercheck.adopt.project import Module, Site, dotted
from lowercheck.adopt.signatures import arguments_of, parameters, required
from lowercheck.adopt.values import Code, Unknown, Values

Guess = list[int] | dict[str, Any]  # one tensor, as the config spells it

_IMAGE = [1, 3, 224, 224]
_TOKENS = {"shape": [1, 16], "dtype": "int64"}  # zeros and ones, which any vocabulary has
_BY_NAME: dict[str, Guess] = {
    r".*(_ids|tokens)|ids|idx": _TOKENS,
    r"(attention|attn)_mask": _TOKENS | {"range": [1, 1]},
    r"t|time(steps?)?|labels?": {"shape": [1], "dtype": "int64"},
    r"input_features": [1, 80, 3000],
    r"input_values|waveform": [1, 16000],
}
# The sizes before and after the width that a layer is built for.
_LAYERS: dict[str, tuple[list[int], list[int]]] = {
    "Linear": ([1], []),
    "LSTM": ([1, 16], []),
    "GRU": ([1, 16], []),
    "Conv1d": ([1], [128]),
    "Conv2d": ([1], [224, 224]),
    "Conv3d": ([1], [16, 32, 32]),
    "ConvTranspose2d": ([1], [1, 1]),
}
_WIDTHS = ("in_channels", "in_features", "input_size")
_VISION = re.compile(
    r"torchvision|timm|torch\.hub|.*(Image|Vi[Ts]|ResNet|Conv[Nn]e[Xx]t|Swin|Dino|Detr|MobileNet)"
)
_FOR_IMAGES = re.compile(r"(?i)(conv|2d)\w*$")
_CHANNELS = re.compile(r"(in(put)?|n|num|img)_?(c|ch|nc|chans?|channels?)|nc|channels")
_MOST_NESTED = 4
_TENSOR = re.compile(r"torch\.(rand|randn|randint|zeros|ones|empty|(Float)?Tensor)")
_RESIZE = re.compile(r"torchvision\..*\.(Resize|\w*Crop)")
_DATA_SETS = {"MNIST": 28, "CIFAR": 32, "SVHN": 32}
_SIDES = ("image_size", "img_size", "imagesize", "imgsz", "input_size", "crop_size", "resolution")
_PLANES = (("imgh", "imgw"), ("img_height", "img_width"), ("image_height", "image_width"))


def guess_inputs(values: Values, model: Code, sites: Sequence[Site]) -> list[Guess]:
    """`model` is a class of the project's or a library's model, and `sites` are where it is built."""
    first = _first_layer(values, model) or _IMAGE
    if len(first) == 2 and "patch_size" in _arguments(values, model):  # a Linear takes the image's patches
        first = _IMAGE
    forward = method(values.project, model.name, "forward")
    names = required(forward[1]) or list(parameters(forward[1]))[:1] if forward else []
    for place, site in enumerate(sites):
        for example in _examples(values, site):
            # Another site may build the model for other data.
            fits = not place or (
                isinstance(first, list) and isinstance(example[0], list) and example[0][:2] == first[:2]
            )
            if fits and len(example) >= len(names):
                return example
    if isinstance(first, list) and first[2:] == _IMAGE[2:]:
        modules = [site[0] for site in sites] + ([forward[0]] if forward else [])
        planes = (
            size if isinstance(size, list | tuple) else [size] * 2 for size in _sizes(values, model, modules)
        )
        first = first[:2] + next(
            (list(one[-2:]) for one in planes if _is_shape(one[-2:], 16) and one[1:]), first[2:]
        )
    keyword_only = {argument.arg for argument in forward[1].args.kwonlyargs} if forward else set()
    guesses = []
    for name in names:
        guess = next((guess for pattern, guess in _BY_NAME.items() if re.fullmatch(pattern, name)), first)
        if name in keyword_only:
            guess = (guess if isinstance(guess, dict) else {"shape": guess}) | {"keyword": name}
        guesses.append(guess)
    return guesses or [first]


def _examples(values: Values, site: Site) -> Iterator[list[Guess]]:
    """What the model is called with, as in `model(x)`, `Net()(x)` or `torch.onnx.export(model, (x,))`."""
    module, built = site
    scope = module.scopes(built)[0]
    holders = {
        name
        for name, given in module.assignments[scope].items()
        if any(built in ast.walk(one) for one in given)
    }
    for _, call in values.project.calls(module, scope):
        given = call.args
        if call.func is not built and dotted(call.func) not in holders:
            given = given[1:2] if given and (given[0] is built or dotted(given[0]) in holders) else []
        with suppress(Unknown):
            found = [values.of(module, one) for one in given]
            tensors = found[0] if found and isinstance(found[0], tuple) else found
            if tensors and call.lineno >= built.lineno:
                yield list(map(_tensor, tensors))


def _tensor(value: Any) -> Guess:
    if not (isinstance(value, Code) and _TENSOR.fullmatch(value.name) and value.args):
        raise Unknown
    shape = value.args[-1] if isinstance(value.args[-1], list | tuple) else value.args
    if not _is_shape(shape):
        raise Unknown
    shape = [1, *shape[1:]] if len(shape) > 3 else shape
    is_whole = value.name == "torch.randint" or re.search(r"torch\.(long|int)", str(value.kwargs))
    return {"shape": list(shape), "dtype": "int64"} if is_whole else list(shape)


def _is_shape(sizes: Sequence[Any], least: int = 1) -> bool:
    return bool(sizes) and all(type(size) is int and least <= size <= 1_000_000 for size in sizes)


def _sizes(values: Values, model: Code, modules: list[Module]) -> Iterator[Any]:
    """What may be the size of the model's images, the likeliest first."""
    yield from (value for name, value in _arguments(values, model).items() if name.lower() in _SIDES)
    for near in (modules, values.project.modules):
        calls = [(one, *call) for one in near for call in values.project.calls(one, one.tree)]
        for module, called, call in sorted(calls, key=lambda one: not one[1].endswith("Crop")):
            with suppress(Unknown):
                if _RESIZE.fullmatch(called) and call.args:
                    yield values.of(module, call.args[0])
        for _, called, _ in calls:
            yield from (side for name, side in _DATA_SETS.items() if name in called.rpartition(".")[2])
        for names in (*zip(_SIDES, _SIDES, strict=True), *_PLANES) if modules else ():
            with suppress(Unknown):
                sides = [values.setting(name, modules[0]) for name in names]
                yield sides if isinstance(sides[0], int) else sides[0]


def _arguments(values: Values, model: Code) -> dict[str, Any]:
    """With the defaults."""
    found: dict[str, Any] = {}
    if constructor := method(values.project, model.name, "__init__"):
        for name, default in parameters(constructor[1]).items():
            with suppress(Unknown):
                found |= {name: values.of(constructor[0], default)} if default else {}
    return found | (model.kwargs or {})


def _first_layer(values: Values, model: Code, depth: int = 0) -> Guess | None:
    project = values.project
    if library := next(filter(is_library_model, ancestry(project, model.name)), None):
        return _IMAGE if _VISION.match(library) else _TOKENS
    found = method(project, model.name, "__init__") or project.definitions.get(model.name)
    if found is None or depth > _MOST_NESTED:
        return None
    module, code = found
    forward = method(project, model.name, "forward")
    used = [call for _, call in project.calls(*forward)] if forward else []
    used.sort(key=lambda call: (call.end_lineno, call.end_col_offset))  # inner calls run first
    start = next((at for at, call in enumerate(used) if ast.unparse(call.func).startswith("self.")), 0)
    layers = module.assignments[code].get(dotted(used[start].func), [])[:1] if used else []
    known = dict.fromkeys(_counters(code), 0) | _arguments(values, model)
    guess = _input_of(values, module, [*layers, code], known, depth)
    adds_channel = any(getattr(call.func, "attr", "") == "unsqueeze" for call in used[:start])
    return guess[:1] + guess[2:] if adds_channel and isinstance(guess, list) and guess[1] == 1 else guess


def _counters(code: ast.AST) -> Iterator[str]:
    """The variables of loops that count from 0. The first layer is built in their first round."""
    for loop in (node for node in ast.walk(code) if isinstance(node, ast.For | ast.comprehension)):
        match loop.iter, loop.target:
            case ast.Call(ast.Name("range"), [_]), ast.Name(name):
                yield name
            case ast.Call(ast.Name("enumerate"), [_], []), ast.Tuple([ast.Name(name), *_]):
                yield name


def _input_of(
    values: Values, module: Module, code: list[ast.AST], known: dict[str, Any], depth: int
) -> Guess | None:
    project = values.project
    for called, call in (one for tree in code for one in project.calls(module, tree)):
        if (layer := called.removeprefix("torch.nn.")) == "Embedding":
            return _TOKENS
        if layer in _LAYERS:
            given = arguments_of(call, list(_WIDTHS[:1]))
            width = next((known[name] for name in known if _CHANNELS.fullmatch(name)), None)
            with suppress(Unknown):
                for name in given.keys() & _WIDTHS:
                    width = values.of(module, given[name], known)
            before, after = _LAYERS[layer]
            return [*before, width if type(width) is int and width > 0 else 3 if after else 16, *after]
        if called in project.definitions or is_module(project, called):
            if guess := _first_layer(values, values.call(called, (module, call), known), depth + 1):
                return guess
        elif _FOR_IMAGES.search(called):  # what follows it, often a Linear, says nothing about the input
            return _IMAGE
    return None
