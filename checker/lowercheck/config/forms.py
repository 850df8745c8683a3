"""The kinds of value in a config. Each reads a node and describes itself in JSON Schema, so the two agree."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from lowercheck.config.names import folded, quoted, unknown
from lowercheck.config.yaml_file import Node
from lowercheck.errors import ConfigError

Schema = dict[str, Any]


class Form(NamedTuple):
    read: Callable[[Node, str], Any]  # takes the node and its key, for messages
    schema: Schema

    def described(self, description: str) -> "Form":
        return Form(self.read, {"description": description, **self.schema})


class Entries(dict[str, Any]):
    """A mapping that was read, which still knows where its keys are."""

    def __init__(self, node: Node, nodes: Mapping[str, Node], values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.node = node
        self.nodes = nodes

    def error(self, key: str, cause: str) -> ConfigError:
        return self.nodes.get(key, self.node).error(cause)


def mismatch(node: Node, key: str, wanted: str) -> ConfigError:
    if isinstance(node.value, list | dict):
        found = "a list" if isinstance(node.value, list) else "a mapping"
    elif node.value is None:
        found = "nothing"
    else:
        found = f"the text {quoted(node.text)}" if isinstance(node.value, str) else node.text
    return node.error(f"{key} takes {wanted}, but has {found}")


def text(wanted: str = "text", pattern: str | None = None) -> Form:
    """Text as it was typed, so that a module named `0` or `no` needs no quotes."""

    def read(node: Node, key: str) -> str:
        typed = node.text.strip()
        if node.value is None or not typed or "\0" in typed or (pattern and not re.fullmatch(pattern, typed)):
            raise mismatch(node, key, wanted)
        return typed

    return Form(
        read, {"type": "string", "pattern": f"^(?:{pattern})$"} if pattern else {"type": ["string", "number"]}
    )


def integer(minimum: int = 0, maximum: int = 2**63 - 1) -> Form:
    def read(node: Node, key: str) -> int:
        if type(node.value) is not int or node.value < minimum:
            raise mismatch(node, key, f"a whole number from {minimum}")
        if node.value > maximum:
            raise mismatch(node, key, f"a whole number up to {maximum}")
        return node.value

    return Form(read, {"type": "integer", "minimum": minimum})


def number(minimum: float | None = None) -> Form:
    def read(node: Node, key: str) -> float:
        value = node.value
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            raise mismatch(node, key, "a number")
        if minimum is not None and value < minimum:
            raise mismatch(node, key, f"a number from {minimum}")
        return float(value)

    return Form(read, {"type": "number"} | ({} if minimum is None else {"minimum": minimum}))


def boolean(wanted: str = "true or false") -> Form:
    def read(node: Node, key: str) -> bool:
        if not isinstance(node.value, bool):
            raise mismatch(node, key, wanted)
        return node.value

    return Form(read, {"type": "boolean"})


BOOLEAN = boolean()


def choice(names: Iterable[str], aliases: Mapping[str, str] | None = None) -> Form:
    """One of `names`, in any case."""
    listed = list(names)
    spellings = {name: name for name in listed} | dict(aliases or {})
    meanings = {folded(spelling): name for spelling, name in spellings.items()}

    def read(node: Node, key: str) -> str:
        if not node.text:
            raise mismatch(node, key, f"one of {', '.join(listed)}")
        if folded(node.text) not in meanings:
            raise node.error(unknown(key, node.text, listed))
        return meanings[folded(node.text)]

    # Editors complete from the enum and accept other spellings through the pattern.
    any_case = "|".join(
        re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name).replace("-", "[-_]")
        for name in meanings
    ).replace(".", r"\.")
    return Form(read, {"anyOf": [{"enum": listed}, {"type": "string", "pattern": f"^(?:{any_case})$"}]})


def optional(form: Form) -> Form:
    """`null` takes back what an earlier layer set."""
    return Form(
        lambda node, key: None if node.value is None else form.read(node, key),
        {"anyOf": [form.schema, {"type": "null"}]},
    )


def converted(form: Form, convert: Callable[[Any, Node], Any]) -> Form:
    return Form(lambda node, key: convert(form.read(node, key), node), form.schema)


def short_or_long(short: Form, long: Form) -> Form:
    """`long` for a mapping and `short` for anything else."""
    return Form(
        lambda node, key: (long if isinstance(node.value, dict) else short).read(node, key),
        {"anyOf": [short.schema, long.schema]},
    )


def items(node: Node) -> list[Node]:
    """A list's items. One value stands for a list of one, and nothing for an empty list."""
    if isinstance(node.value, list):
        return node.value
    return [] if node.value is None else [node]


def many(form: Form) -> Form:
    return Form(
        lambda node, key: tuple(form.read(item, key) for item in items(node)),
        {"anyOf": [{"type": ["array", "null"], "items": form.schema}, form.schema]},
    )


def exactly(count: int, form: Form, wanted: str) -> Form:
    def read(node: Node, key: str) -> tuple[Any, ...]:
        if len(items(node)) != count:
            raise node.error(f"{key} takes {wanted}")
        return tuple(form.read(item, key) for item in items(node))

    return Form(read, {"type": "array", "items": form.schema, "minItems": count, "maxItems": count})


def _children(node: Node, key: str) -> dict[str, Node]:
    if node.value is None:  # as when every line under a key is commented out
        return {}
    if not isinstance(node.value, dict):
        raise mismatch(node, key, "a mapping of 'name: value' lines")
    return node.value


def named(form: Form) -> Form:
    """A mapping whose keys the user chooses."""

    def read(node: Node, key: str) -> Entries:
        nodes = _children(node, key)
        return Entries(node, nodes, {name: form.read(item, quoted(name)) for name, item in nodes.items()})

    return Form(read, {"type": ["object", "null"], "additionalProperties": form.schema})


def record(
    fields: Mapping[str, Form],
    required: Iterable[str] = (),
    kind: str = "key",
    misplaced: Mapping[str, str] | None = None,
    ignored_prefix: str | None = None,
) -> Form:
    """A mapping with known keys. `misplaced` has advice for keys that belong elsewhere."""

    def read(node: Node, key: str) -> Entries:
        nodes = _children(node, key)
        values = {}
        for name, item in nodes.items():
            if name in fields:
                values[name] = fields[name].read(item, name)
            elif misplaced and name in misplaced:
                raise item.error(f"{quoted(name)} does not belong here; {misplaced[name]}")
            elif not (ignored_prefix and name.startswith(ignored_prefix)):
                raise item.error(unknown(kind, name, fields))
        for name in required:
            if name not in values:
                raise node.error(f"{key} needs {quoted(name)}")
        return Entries(node, nodes, values)

    schema: Schema = {
        "type": "object" if required else ["object", "null"],
        "properties": {name: form.schema for name, form in fields.items()},
        "additionalProperties": False,
    }
    if required:
        schema["required"] = list(required)
    if ignored_prefix:
        schema["patternProperties"] = {f"^{ignored_prefix}": {}}
    return Form(read, schema)
