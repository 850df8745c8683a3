"""A team's export command: its words, and the Python code that they name."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from lowercheck.config import forms
from lowercheck.config.forms import Form
from lowercheck.config.names import quoted
from lowercheck.config.yaml_file import Node
from lowercheck.errors import LowercheckError

_PYTHON = re.compile(r"(python[\d.]*|py)(\.exe)?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WITHOUT_EFFECT = re.compile(r"-[uBq]+")  # on what the script computes
_NOT_PYTHON = re.compile(r"(ba|z)?sh|.*\.(ba)?sh|make|cd|env|uvx|docker")
_MANAGERS = re.compile(r"uv|poetry|pdm|hatch|pixi|conda|pipenv")
_EXAMPLE = "as in: python export.py --board"


class Invocation(NamedTuple):
    kind: Literal["script", "module", "code", "console"]
    subject: str
    args: Sequence[str]
    variables: dict[str, str]
    interpreter: str | None = None

    @property
    def name(self) -> str:
        """For a command that no config names."""
        parts = PurePath(self.subject).stem if self.kind != "module" else self.subject.rpartition(".")[2]
        return "command" if self.kind == "code" else re.sub(r"\W+", "_", parts)[:30] or "command"


def invocation(words: Sequence[str]) -> Invocation:
    rest, variables = list(words[1:] if words and words[0] == "env" else words), {}
    while rest and _ASSIGNMENT.match(rest[0]):
        name, _, variables[name] = rest.pop(0).partition("=")
    if not rest:
        raise LowercheckError(f"the command names no program; give one, {_EXAMPLE}")
    program = rest.pop(0)
    if program.endswith(".py"):
        return Invocation("script", program, rest, variables)
    if _MANAGERS.fullmatch(name := PurePath(program).name):
        raise LowercheckError(
            f"lowercheck must run in the command's environment, so put `{name} run` before `lowercheck`, "
            f"and give only the Python command, {_EXAMPLE}"
        )
    if _NOT_PYTHON.fullmatch(name):
        raise LowercheckError(
            f"lowercheck can watch only Python, and {quoted(program)} is not Python. "
            f"Run lowercheck in that environment, and give it the Python command, {_EXAMPLE}"
        )
    if not _PYTHON.fullmatch(name):
        return Invocation("console", program, rest, variables)
    while rest and _WITHOUT_EFFECT.fullmatch(rest[0]):
        del rest[0]
    if rest and rest[0][:2] in ("-m", "-c") and rest[0][2:]:
        rest[:1] = rest[0][:2], rest[0][2:]
    match rest:
        case ["-m" | "-c" as flag, subject, *args]:
            return Invocation("module" if flag == "-m" else "code", subject, args, variables, program)
        case [subject, *args] if not subject.startswith("-"):
            return Invocation("script", subject, args, variables, program)
        case [option, *_] if option not in ("-m", "-c"):
            raise LowercheckError(f"lowercheck cannot pass on Python's option {quoted(option)}; leave it out")
    raise LowercheckError(f"the command needs a script or a module, {_EXAMPLE}")


def split(text: str) -> list[str]:
    text = re.sub(r"\\\s+", " ", text)  # YAML may have folded the line that a backslash continues
    unquoted = re.sub(r"""'[^']*'|"(\\.|[^"$`\\])*"|\\.""", "", text).strip()
    if found := re.search(r"[|&;<>`$\n]|(?<!\S)~", unquoted):
        raise LowercheckError(
            f"no shell runs the command, so it cannot have {quoted(found[0])}; "
            "give one command, and put a literal one in single quotes"
        )
    try:
        return shlex.split(text)
    except ValueError as error:
        raise LowercheckError(f"the command cannot be split into words: {str(error).lower()}") from error


def _command(node: Node, key: str) -> tuple[str, ...]:
    items = forms.items(node)
    if any(isinstance(item.value, list | dict) for item in items):
        raise forms.mismatch(node, key, f"one line, or a list of words, {_EXAMPLE}")
    try:
        words = [item.text for item in items] if len(items) != 1 else split(items[0].text)
        invocation(words)
    except LowercheckError as error:
        raise node.error(str(error)) from error
    return tuple(words)


COMMAND = Form(_command, {"type": ["string", "array"], "items": {"type": ["string", "number", "boolean"]}})
