"""The text of a first config."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from lowercheck.adopt.discovery import Candidate
from lowercheck.config.backends import TARGETS
from lowercheck.config.document import name_problem
from lowercheck.config.yaml_text import dumped

MOST_MODELS = 8
SCHEMA_FILE = "lowercheck.schema.json"

_NO_MODELS = """\
  # No model was found. Register one with its class and the shapes of its inputs:
  # my_model:
  #   class: my_package.models:MyModel
  #   inputs: [[1, 3, 224, 224]]"""
_MORE_KEYS = """\
    # A model can also have:
    # allow: [aten.topk.default]  # operators that may stay on the CPU
    # targets: [ethos-u55]        # in place of those above"""


def chosen(candidates: Sequence[Candidate]) -> dict[str, Candidate]:
    """Those to register, by name. A class that lacks arguments is more often a spare part than a model."""
    likely = [one for one in candidates if not one.missing or one.wraps_library_model] or candidates
    models: dict[str, Candidate] = {}
    for candidate in likely[:MOST_MODELS]:
        stem = name = _model_name(candidate)
        for number in range(2, len(models) + 2):
            name = f"{stem}_{number}" if name in models else name
        models[name] = candidate
    return models


def config_text(candidates: Sequence[Candidate], targets: Sequence[str], schema: bool) -> str:
    models = chosen(candidates)
    lines = [f"# yaml-language-server: $schema={SCHEMA_FILE}"] if schema else []
    lines += [
        "# The models that `lowercheck` lowers. Paths are relative to this file.",
        f"# Built-in targets: {', '.join(TARGETS)}.",
        f"targets: {_flow(list(targets))}",
    ]
    roots = sorted({str(one.import_root) for one in models.values() if one.import_root is not None})
    if set(roots) - {".", "src"}:
        lines.append(f"python_path: {_flow(roots)}")
    lines += ["", "models:"]
    for name, candidate in models.items():
        lines += _entry(name, candidate)
    lines.append(_MORE_KEYS if models else _NO_MODELS)
    if others := [one for one in candidates if one not in models.values()]:
        lines += ["", "# Also found:", *(f"#   {one.key}: {one.reference}" for one in others[:MOST_MODELS])]
        if len(others) > MOST_MODELS:
            lines.append(f"#   and {len(others) - MOST_MODELS} more")
    return "\n".join(lines) + "\n"


def _entry(name: str, candidate: Candidate) -> Iterator[str]:
    yield f"  {_flow(name)}:"
    yield f"    {candidate.key}: {_flow(candidate.reference)}"
    if candidate.kwargs:
        yield f"    kwargs: {_flow(candidate.kwargs)}"
    if candidate.missing:
        blanks = ", ".join(f"{key}: ..." for key in candidate.missing)
        yield f"    # kwargs: {{{blanks}}}  # required: fill in"
    if candidate.inputs:
        yield f"    inputs: {_flow(candidate.inputs)}  # a guess"


def _model_name(candidate: Candidate) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", candidate.name).lower()
    name = re.sub(r"^(build|create|get|load|make)(_|$)", "", words)
    if name in ("", "model"):  # says nothing, so the file's name is better
        name = PurePosixPath(candidate.reference.partition(":")[0].removesuffix(".py")).name.split(".")[-1]
    name = re.sub(r"\W+", "_", name.lower())[:40].strip("_")
    return "model" if name_problem(name) else name


def _flow(value: Any) -> str:
    """YAML on one line."""
    return dumped(value, default_flow_style=not isinstance(value, str), allow_unicode=True)
