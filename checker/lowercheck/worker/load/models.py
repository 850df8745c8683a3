"""Every way to register a model, brought to one form: a `Method` for each entry point."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from lowercheck.config.plan import Dimension, Input, Source
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.context import Context
from lowercheck.worker.load import lfs

_KEYS = ("model", "args", "kwargs", "dynamic_shapes", "calibration", "method")


class RegistrationError(Exception):
    """What the config points to cannot be used as a model."""

    names_lfs_pointer = False


@dataclass
class Method:
    model: torch.nn.Module | ExportedProgram
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    dynamic_shapes: Any = None
    calibration: list[Any] | None = None
    method: str = "forward"  # the module's


@dataclass
class Exported:
    """One method. `source.model` is let go once its calls have been made."""

    program: ExportedProgram
    source: Method

    def inputs(
        self, args: tuple[Any, ...] | None = None, kwargs: Mapping[str, Any] | None = None
    ) -> list[Any]:
        """Arguments, by default the example's, in the order of the graph's placeholders."""
        kwargs = {**self.source.kwargs, **(kwargs or {})}
        keywords = self.program.call_spec.in_spec.child(1).context if self.source.kwargs else []
        ordered = {name: kwargs[name] for name in keywords}
        return pytree.tree_leaves((self.source.args if args is None else args, ordered))

    def arguments(self, inputs: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return pytree.tree_unflatten(inputs, self.program.call_spec.in_spec)


def load(context: Context, source: Source) -> dict[str, Method]:
    torch.manual_seed(0)
    if source.file and source.file.endswith(".pt2"):
        return {"forward": _method(torch.export.load(_weights_file(context, source.file)))}
    module = context.imports.resolve(source.factory or source.class_ or source.file or "")
    torch.manual_seed(0)  # the import may have drawn numbers, and may be shared with another model
    if source.file:
        if not hasattr(module, "ModelUnderTest") or not hasattr(module, "ModelInputs"):
            raise RegistrationError(f"{source.file} must define ModelUnderTest and ModelInputs")
        made: Any = {"model": module.ModelUnderTest, "args": module.ModelInputs}
        made["kwargs"] = getattr(module, "ModelKwargs", {})
    else:
        made = module(*source.args, **source.kwargs)
    if source.methods:
        methods = {name: _described(made, name, inputs) for name, inputs in source.methods.items()}
    elif isinstance(made, Mapping) and list(made) == ["methods"]:
        methods = {str(name): _method(entry) for name, entry in made["methods"].items()}
    else:
        methods = {"forward": _method(made)}
    if not methods:
        raise RegistrationError("the factory returned no methods")
    if source.weights:
        _load_weights(next(iter(methods.values())).model, _weights_file(context, source.weights))
    return methods


def _method(made: Any) -> Method:
    if isinstance(made, ExportedProgram):
        made = {"model": made}
    elif hasattr(made, "get_eager_model"):
        extras = {"kwargs": "get_example_kwarg_inputs", "dynamic_shapes": "get_dynamic_shapes"}
        found = {key: getattr(made, name)() for key, name in extras.items() if hasattr(made, name)}
        made = {"model": made.get_eager_model(), "args": made.get_example_inputs(), **found}
    elif isinstance(made, tuple | list) and len(made) == 2:
        made = {"model": made[0], "args": made[1]}
    elif isinstance(made, torch.nn.Module):
        raise RegistrationError(
            "a model needs example inputs: return (model, args), or give `inputs:` in the config"
        )
    if not isinstance(made, Mapping) or "model" not in made:
        raise RegistrationError(
            f"expected (model, args) or a mapping with `model` and `args`, not {_kind(made)}"
        )
    if unknown := [key for key in made if key not in _KEYS]:
        raise RegistrationError(
            f"the factory returned the unknown key {unknown[0]!r}; known: {', '.join(_KEYS)}"
        )
    model, args, kwargs = made["model"], made.get("args"), made.get("kwargs")
    if not isinstance(model, torch.nn.Module | ExportedProgram):
        raise RegistrationError(
            f"the model must be a torch.nn.Module or an ExportedProgram, not {_kind(model)}"
        )
    if args is None and kwargs is None:
        if not isinstance(model, ExportedProgram) or model.example_inputs is None:
            raise RegistrationError("the model has no example inputs: give `args`")
        args, kwargs = model.example_inputs
    calibration = None if made.get("calibration") is None else samples(made["calibration"])
    arguments = _arguments(() if args is None else args)
    shapes, name = made.get("dynamic_shapes"), made.get("method", "forward")
    return Method(model, arguments, dict(kwargs or {}), shapes, calibration, name)


def samples(data: Any) -> list[Any]:
    """Calibration data: each sample is a tuple of arguments, a mapping of keywords or one tensor."""
    found = [
        dict(item) if isinstance(item, Mapping) else _arguments(item)
        for item in (data() if callable(data) else data)
    ]
    if not found:
        raise RegistrationError("the calibration data is empty")
    return found


def narrowed(values: Any) -> Any:
    def narrow(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype != torch.int64:
            return tensor
        if not torch.equal(tensor.int().long(), tensor):
            raise RegistrationError("`int32_inputs` is set, but an example input does not fit in int32")
        return tensor.int()

    return pytree.tree_map_only(torch.Tensor, narrow, values)


def _arguments(args: Any) -> tuple[Any, ...]:
    return tuple(args) if isinstance(args, tuple | list) else (args,)


def _kind(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"


def _described(model: Any, name: str, inputs: tuple[Input, ...]) -> Method:
    model = model.get_eager_model() if hasattr(model, "get_eager_model") else model
    if not isinstance(model, torch.nn.Module):
        raise RegistrationError(f"`class:` must give a torch.nn.Module, not {_kind(model)}")
    if not callable(getattr(model, name, None)):
        raise RegistrationError(f"{type(model).__name__} has no method {name}")
    shapes, dimensions = torch.export.ShapesCollection(), dict[str, Any]()
    method = Method(model, (), method=name)
    for entry in inputs:
        tensor = _random(entry)
        dynamic = {
            axis: dimensions.setdefault(size.name, torch.export.Dim(size.name, min=size.min, max=size.max))
            for axis, size in enumerate(entry.shape)
            if isinstance(size, Dimension)
        }
        if dynamic:
            shapes[tensor] = dynamic
        if entry.keyword:
            method.kwargs[entry.keyword] = tensor
        else:
            method.args += (tensor,)
    return dataclasses.replace(method, dynamic_shapes=shapes if dimensions else None)


def _random(entry: Input) -> torch.Tensor:
    shape = [size.example if isinstance(size, Dimension) else size for size in entry.shape]
    dtype = getattr(torch, entry.dtype)
    if not dtype.is_floating_point:
        low, high = entry.range or (0, 1)
        return torch.randint(int(low), int(high) + 1, shape).to(dtype)
    return (torch.empty(shape).uniform_(*entry.range) if entry.range else torch.randn(shape)).to(dtype)


def _weights_file(context: Context, relative: str) -> Path:
    path = Path(context.ownership.project.folder, relative)
    context.tracker.note("file", path)
    if lfs.is_pointer(path):
        error = RegistrationError(lfs.message(relative))
        error.names_lfs_pointer = True
        raise error
    return path


def _load_weights(model: torch.nn.Module, path: Path) -> None:
    if path.suffix == ".safetensors":
        from safetensors.torch import load_model

        load_model(model, path)
        return
    state = torch.load(path, map_location="cpu", weights_only=True)
    wrapped = [
        state[key]
        for key in ("state_dict", "model_state_dict", "model")
        if isinstance(state.get(key), Mapping)
    ]
    model.load_state_dict(wrapped[0] if wrapped else state)
