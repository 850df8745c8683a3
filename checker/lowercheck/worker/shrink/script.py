"""The script around a model's source. Its export steps are copies of those that lowercheck ran."""

import importlib
import importlib.metadata
import inspect
from collections.abc import Iterator
from typing import Any

import msgspec

from lowercheck import backends
from lowercheck.config.plan import Edge, Pipeline
from lowercheck.results import Result
from lowercheck.worker import flow, preparing
from lowercheck.worker.load import own_passes
from lowercheck.worker.load.backend_code import lowering_module
from lowercheck.worker.shrink import replay
from lowercheck.worker.shrink.excerpt import Excerpts
from lowercheck.worker.shrink.source import Source
from lowercheck.worker.shrink.trials import suspects
from lowercheck.worker.verify import outputs

MISMATCH = "the lowered program computes different numbers"


def render(source: Source, pipeline: Pipeline, failure: Result) -> str:
    excerpts = Excerpts()
    parts = [*_start(source, pipeline, excerpts), *_steps(source, pipeline, failure, excerpts)]
    if not failure.error:
        position, tolerance = outputs.position(failure.numerics.output or ""), failure.numerics.tolerance or 0
        index = "" if position is None else f"[{position}]"
        parts.append(
            f"torch.testing.assert_close(\n    actual{index}, expected{index}, rtol=0, atol={tolerance}, "
            f'equal_nan=True, check_dtype=False,\n    msg=lambda details: f"{MISMATCH}\\n{{details}}",\n)'
        )
    imports = sorted(excerpts.imports, key=lambda line: (line.startswith("from"), line))
    return "\n\n\n".join(filter(None, [_heading(failure) + "\n".join(imports), *parts])) + "\n"


def _heading(failure: Result) -> str:
    if crash := failure.error:
        verb = "dies of" if crash.type.startswith("SIG") else "raises"
        what = f"ExecuTorch {verb} {crash.type}{f' in {crash.pass_}' if crash.pass_ else ''}."
    else:
        what = "The program that ExecuTorch lowers computes other numbers than the model."
        what += f"\n\nThe difference begins in {' or '.join(suspects(failure.numerics))}."
    versions = " and ".join(f"{name} {importlib.metadata.version(name)}" for name in ("executorch", "torch"))
    return f'"""{what}\n\nSeen with {versions}.\n"""\n\n'


def _start(source: Source, pipeline: Pipeline, excerpts: Excerpts) -> Iterator[str]:
    """The model and its recipe."""
    excerpts.imports |= {f"import {name}" for name in ("copy", "math", "operator", "torch")}
    lines = ["aten = torch.ops.aten", "torch.set_grad_enabled(False)"]
    for module, _, function in (name.partition(":") for name in pipeline.setup):
        excerpts.imports.add(f"import {module}")
        lines += [f"{module}.{function}()"] * bool(function)
    if source.tensors:
        excerpts.imports.add("from pathlib import Path")
        lines.append('tensors = torch.load(Path(__file__).with_name("tensors.pt"))')
    yield "\n".join(lines)
    yield source.text.strip()
    quantize = None
    if pipeline.quantize:
        excerpts.imports.add("from types import SimpleNamespace")
        quantize = f"SimpleNamespace({_keywords(msgspec.structs.asdict(pipeline.quantize)).lstrip(', ')})"
    first, *later = pipeline.partitioners
    yield excerpts.of(lowering_module(first.backend).recipe)
    yield f"settings = recipe({first.options}, {quantize})"
    for index, each in enumerate(later, 1):
        own = excerpts if each.backend == pipeline.partitioners[index - 1].backend else Excerpts()
        own.imports = excerpts.imports
        yield own.of(lowering_module(each.backend).recipe)
        yield f'settings["partitioner"] += recipe({each.options}, None)["partitioner"]'


def _steps(source: Source, pipeline: Pipeline, failure: Result, excerpts: Excerpts) -> Iterator[str]:
    """As far as the failure. For a mismatch, they leave `actual` and `expected`."""
    crash, export = failure.error, f"dynamic_shapes=dynamic_shapes, strict={pipeline.export.strict}"
    if not crash:
        yield "expected = copy.deepcopy(model)(*copy.deepcopy(inputs))"
    yield f"program = torch.export.export(model, inputs, {export})"
    if pipeline.edge.decompose:
        yield excerpts.of(flow.decomposed)
        yield f"program = decomposed(program, {pipeline.edge.decompose})"
    if pipeline.quantize and not source.is_quantized:
        yield 'quantizer = settings["quantizer"]'
        if not crash and failure.numerics.checked_through is None:  # it begins before quantisation
            yield "actual = quantizer.transform_for_annotation(program.module(check_guards=False))(*inputs)"
            return
        yield excerpts.of(flow.quantized)
        yield f"program = quantized(program, quantizer, [(inputs, {{}})], (inputs, {{}}), {export})"
        if not crash:
            yield "expected = copy.deepcopy(program).module()(*copy.deepcopy(inputs))"
    if pipeline.passes:
        calls = ", ".join(_pass(name, excerpts) for name in pipeline.passes)
        yield f'settings["passes"] = [*settings.get("passes", ()), {calls}]'
    yield excerpts.of(flow.lowered)
    usual = preparing.edge_settings(Edge())
    changed = {
        name: value for name, value in preparing.edge_settings(pipeline.edge).items() if value != usual[name]
    }
    yield f'edge = lowered({{"forward": program}}, settings{_keywords(changed)})'
    if crash and crash.stage == "emit":
        yield excerpts.of(flow.emitted)
        yield f"emitted(edge, settings{_keywords(pipeline.emit)})"
    elif not crash:
        yield excerpts.of(replay.run)
        yield "delegates = {}"
        for name in dict.fromkeys(each.backend for each in pipeline.partitioners):
            if function := getattr(lowering_module(name), "replay", None):
                yield excerpts.of(function)
                yield f'delegates["{backends.BACKENDS[name].backend_id}"] = replay'
        yield "actual = run(edge.exported_program(), inputs, delegates)"


def _pass(reference: str, excerpts: Excerpts) -> str:
    module, _, name = reference.partition(":")
    excerpts.imports.add(f"from {module} import {name}")
    found = getattr(importlib.import_module(module), name)
    if not inspect.isclass(found):
        return name
    return f"{name}(program)" if own_passes.needs_program(found) else f"{name}()"


def _keywords(values: dict[str, Any]) -> str:
    return "".join(f", {name}={value!r}" for name, value in values.items())
