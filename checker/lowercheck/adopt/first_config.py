"""The text of a first config."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowercheck.adopt.discovery import Candidate
from lowercheck.backends import TARGETS
from lowercheck.config.document import name_problem
from lowercheck.config.yaml_text import inline

MOST_MODELS = 8
SCHEMA_FILE = "lowercheck.schema.json"

_NO_MODELS = """\
  # No model is registered. Add one with its class and the shapes of its inputs:
  # my_model:
  #   class: my_package.models:MyModel
  #   inputs: [[1, 3, 224, 224]]"""
_MORE_KEYS = """\
    # A model can also have:
    # allow: [aten.topk.default]  # operators that may stay on the CPU
    # targets: [ethos-u55]        # in place of those above"""


class Choice(NamedTuple):
    models: dict[str, Candidate]  # to register, by name
    others: list[Candidate]  # to mention


def choose(candidates: Sequence[Candidate]) -> Choice:
    """The best kind that there is."""
    whole = [one for one in candidates if not one.is_spare]
    inside = {name for one in whole for name in one.build.arguments}
    safe = [one for one in whole or candidates if not one.obstacle and one.build.name not in inside]
    likely = (
        [one for one in safe if one.key == "command"]
        or [one for one in safe if one.is_prominent or not one.build.missing]
        or safe
    )
    models: dict[str, Candidate] = {}
    for candidate in likely[:MOST_MODELS]:
        stem = name = _model_name(candidate)
        for number in range(2, len(models) + 2):
            name = f"{stem}_{number}" if name in models else name
        models[name] = candidate
    others = [one for one in candidates if one not in models.values() and not (one.is_spare and models)]
    return Choice(models, others)


def config_text(choice: Choice, targets: Sequence[str], schema: bool, builders: str) -> str:
    """`builders` names the file that `builders_text` goes into."""
    models, others = choice
    lines = [f"# yaml-language-server: $schema={SCHEMA_FILE}"] if schema else []
    only_commands = {one.key for one in models.values()} == {"command"}
    lines += ["# The models that `lowercheck` lowers. Paths are relative to this file."]
    if only_commands:
        lines += ["# Each check runs these commands, with their side effects. `targets` is for other models."]
    lines += [f"# Built-in targets: {', '.join(TARGETS)}.", f"targets: {inline(list(targets))}"]
    roots = sorted({str(root) for one in models.values() for root in one.build.roots})
    if set(roots) - {".", "src"}:
        lines.append(f"python_path: {inline(roots)}")
    lines += ["", "models:"]
    for name, candidate in models.items():
        lines += _entry(name, candidate, builders)
    lines.append(_MORE_KEYS.rpartition("\n")[0] if only_commands else _MORE_KEYS if models else _NO_MODELS)
    if others:
        lines += ["", "# Also found:"]
        for one in others[:MOST_MODELS]:
            lines.append(f"#   {one.key}: {one.build.reference}" + f"  # {one.obstacle}" * bool(one.obstacle))
        if len(others) > MOST_MODELS:
            lines.append(f"#   and {len(others) - MOST_MODELS} more")
    return "\n".join(lines) + "\n"


def builders_text(models: dict[str, Candidate]) -> str:
    """Empty if the config holds all the arguments."""
    functions = [f"def build_{name}():\n{one.build.body}" for name, one in models.items() if one.build.body]
    heading = '"""The models whose arguments lowercheck\'s config cannot hold."""\n'
    return "\n\n".join([heading, *functions]) if functions else ""


def _entry(name: str, candidate: Candidate, builders: str) -> Iterator[str]:
    build = candidate.build
    yield f"  {inline(name)}:"
    if build.guessed:
        yield f"    # A guess: {', '.join(build.guessed)}"
    yield f"    {candidate.key}: {inline(f'{builders}:build_{name}' if build.body else build.reference)}"
    if build.missing:
        known = [inline(build.kwargs)[1:-1]] if build.kwargs else []
        blanks = ", ".join([*known, *(f"{key}: ..." for key in build.missing)])
        yield f"    # kwargs: {{{blanks}}}  # required: fill in"
    elif build.kwargs:
        yield f"    kwargs: {inline(build.kwargs)}"
    if candidate.inputs:
        yield f"    inputs: {inline(candidate.inputs)}  # a guess"


def _model_name(candidate: Candidate) -> str:
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z0-9]{2})(?=[A-Z][a-z])", "_", candidate.name).lower()
    name = re.sub(r"^(build|create|get|load|make)(_|$)", "", words)
    if name in ("", "model"):  # says nothing, so the file's name is better
        name = re.split(r"[./ ]", candidate.build.reference.partition(":")[0].removesuffix(".py"))[-1]
    name = re.sub(r"\W+", "_", name.lower())[:40].strip("_")
    return "model" if name_problem(name) else name
