"""Forms for paths, references to code, sizes and other values that several keys take."""

import math
import posixpath
import re
import shlex
from typing import Any

from lowercheck.config import forms
from lowercheck.config.forms import Form
from lowercheck.config.names import nearest, quoted
from lowercheck.config.yaml_file import Node


def _tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def existing_file(path: str, node: Node) -> str:
    file = node.path.parent / path
    try:
        if file.is_file():
            return path
        neighbours = sorted(other.name for other in file.parent.glob(f"*{file.suffix}"))
    except (OSError, ValueError):  # such as a name that is too long
        neighbours = []
    cause = f"there is no file {quoted(path)}"
    if guess := nearest(file.name, neighbours):
        raise node.error(f"{cause}; did you mean {quoted(posixpath.join(posixpath.dirname(path), guess))}?")
    raise node.error(f"{cause}; paths are relative to the config's folder")


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _code(needs_name: bool) -> Form:
    wanted = (
        "FILE.py:NAME or package.module:NAME"
        if needs_name
        else "FILE.py or package.module, with or without :NAME"
    )

    def read(node: Node, key: str) -> str:
        typed: str = forms.text(wanted).read(node, key)
        place, colon, name = (part.strip() for part in typed.rpartition(":"))
        if not colon or name.endswith(".py"):
            place, colon, name = typed, "", ""
        if (colon or needs_name) and not _is_dotted(name):
            if not colon and "." in typed and _is_dotted(typed) and not typed.endswith(".py"):
                raise node.error(
                    f"{key} takes {wanted}; did you mean {quoted(':'.join(typed.rsplit('.', 1)))}?"
                )
            raise forms.mismatch(node, key, wanted)
        if place.endswith(".py"):
            place = existing_file(_tidy(place), node)
        elif not _is_dotted(place):
            raise forms.mismatch(node, key, wanted)
        return place + colon + name

    return Form(read, {"type": "string"} | ({"pattern": ".:."} if needs_name else {}))


def _quantity(units: dict[str, int], wanted: str) -> Form:
    """A positive number with an optional unit."""
    any_unit = "|".join("".join(f"[{letter}{letter.upper()}]" for letter in unit) for unit in units)
    pattern = rf"([0-9]{{1,15}}(?:\.[0-9]+)?) *({any_unit})?"

    def read(node: Node, key: str) -> float:
        parts = re.fullmatch(pattern, node.text.strip())
        if parts:
            amount = float(parts[1]) * units.get((parts[2] or "").lower(), 1)
        else:
            amount = node.value if type(node.value) is int or type(node.value) is float else 0
        if not 0 < amount < 2**63:
            raise forms.mismatch(node, key, wanted)
        return amount

    return Form(read, {"type": ["number", "string"], "exclusiveMinimum": 0, "pattern": f"^{pattern}$"})


def _argument(node: Node, key: str) -> Any:
    if isinstance(node.value, list):
        return [_argument(item, key) for item in node.value]
    if isinstance(node.value, dict):
        return {name: _argument(item, key) for name, item in node.value.items()}
    if isinstance(node.value, float) and not math.isfinite(node.value):
        raise node.error(f"{key} takes finite numbers; pass others from a factory")
    return None if node.value == "None" else node.value  # Python's spelling, as with True and False


def _words(text: str, node: Node) -> tuple[str, ...]:
    try:
        first, *rest = shlex.split(text)
    except ValueError as error:
        raise node.error(f"{quoted(text)} cannot be split into a command's words") from error
    if "/" in first and not posixpath.isabs(first):
        existing_file(first, node)
    elif (node.path.parent / first).is_file():
        first = posixpath.join(".", first)
    return first, *rest


RUNNER = forms.converted(forms.text("a command"), _words)
PATH = forms.converted(forms.text("a path"), lambda path, _: _tidy(path))
REFERENCE = _code(needs_name=True)
IMPORTABLE = _code(needs_name=False)
ARGUMENT = Form(_argument, {})
OPERATOR = forms.text("an operator's name, such as aten.sort.default", r"\w+\.\w+(\.\w+)?")
PATTERN = forms.text("one name or pattern (several go in [brackets])", r"[^,]+")
BYTES = forms.converted(
    _quantity(
        {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
        "a size such as 300000, 512 KiB or 1.5 MB",
    ),
    lambda amount, _: round(amount),
)
SECONDS = _quantity({"s": 1, "m": 60, "min": 60, "h": 3600}, "a time such as 90, 90s, 20m or 1h")
