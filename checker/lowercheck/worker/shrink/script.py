"""The script around a model's source: the pair's recipe, spelt out with ExecuTorch alone."""

import importlib
import importlib.metadata
import inspect
import re
from importlib.resources import files
from typing import Any

from lowercheck.config.plan import Pipeline
from lowercheck.results import Result
from lowercheck.worker.load import own_passes
from lowercheck.worker.shrink.source import Source
from lowercheck.worker.shrink.trials import suspects

MISMATCH = "the lowered program computes different numbers"
_VULKAN_ENUMS = {"storage_type_override": "VkStorageType", "memory_layout_override": "VkMemoryLayout"}


def render(source: Source, pipeline: Pipeline, failure: Result) -> str:
    import jinja2  # only a reproducer needs it in a worker

    template = files(__package__).joinpath("script.py.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"repr": repr, "operators": _operators, "keywords": _keywords}
    text = environment.from_string(template).render(
        source=source,
        pipeline=pipeline,
        crash=failure.error,
        numerics=failure.numerics,
        suspects=suspects(failure.numerics),
        mismatch=MISMATCH,
        backends={partitioner.backend for partitioner in pipeline.partitioners},
        passes=[_reference(name) for name in pipeline.passes],
        setup=[name.partition(":") for name in pipeline.setup],
        vulkan_arguments=_vulkan_arguments,
        version=importlib.metadata.version,
    )
    return _without_unused_imports(text).rstrip() + "\n"


def _reference(name: str) -> dict[str, Any]:
    module, _, attribute = name.partition(":")
    found = getattr(importlib.import_module(module), attribute)
    is_class = inspect.isclass(found)
    arguments = "(program)" if is_class and own_passes.needs_program(found) else "()" if is_class else ""
    return {"module": module, "name": attribute, "call": attribute + arguments}


def _operators(names: list[str], root: str = "torch.ops") -> str:
    return f"[{', '.join(f'{root}.{name}' + '.default' * (name.count('.') < 2) for name in names)}]"


def _keywords(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


def _vulkan_arguments(options: dict[str, Any]) -> str:
    entries, lists = [], []
    for name, value in options.items():
        if name.startswith("operator_"):
            lists.append(f"{name}={_operators(value, 'exir_ops.edge')}")
        elif name in _VULKAN_ENUMS:
            entries.append(f'"{name}": {_VULKAN_ENUMS[name]}.{value}')
        else:
            entries.append(f'"{name}": {tuple(value) if isinstance(value, list) else value}')
    return ", ".join([*([f"{{{', '.join(entries)}}}"] if entries else []), *lists])


def _without_unused_imports(text: str) -> str:
    """The template imports one name a line, and all that any of its branches needs."""
    imports = re.compile(r"^(?:from \S+ )?import (?:\w+ as )?(\w+)\n", re.MULTILINE)
    used = set(re.findall(r"(?<![\w.\"])\w+", imports.sub("", text)))
    return re.sub(r'"""\n\n+', '"""\n\n', imports.sub(lambda line: line[0] * (line[1] in used), text))
