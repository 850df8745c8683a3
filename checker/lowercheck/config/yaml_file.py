"""Reading a YAML file strictly, with the line of every value.

The tree is built from the parser's events, so that limits apply before anything is expanded or recursed into.
"""

import os
import re
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from lowercheck.config.names import quoted
from lowercheck.errors import ConfigError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
_BYTES_PER_VALUE = 10  # a file may hold a tenth as many values as bytes, with its aliases expanded
_LONG_TEXT = 100  # a text counts as one more value for each of this many characters
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML may be built without libyaml
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in (
        (None, ("", "~", "null")),
        (True, ("true", "yes", "on")),
        (False, ("false", "no", "off")),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
# PyYAML's own rules would read 1e-3 as text, 010 as 8 and 1:30 as 90.
_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]+")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF|nan|NaN|NAN)")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Node(Struct, frozen=True):
    """A value and its place. The line of a mapping's value is that of its key. Keys are always text."""

    path: Path
    line: int
    value: "bool | int | float | str | list[Node] | dict[str, Node] | None"
    text: str = ""  # a scalar as it was typed
    size: int = 1  # values in it, with aliases expanded
    depth: int = 0

    def error(self, cause: str) -> ConfigError:
        return _error(self.path, self.line, cause)

    def plain(self) -> Any:
        """The value as ordinary lists, dicts and scalars."""
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value


def read_yaml(path: Path, max_bytes: int = MAX_BYTES) -> Node:
    """The file's one document; an empty file gives a node whose value is None. Raises `ConfigError`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {shown(path)}: {error.strerror}") from error
    return parse_yaml(path, content, max_bytes)


def parse_yaml(path: Path, content: bytes, max_bytes: int = MAX_BYTES) -> Node:
    if len(content) > max_bytes:
        raise ConfigError(f"{shown(path)}: the file is over the limit of {max_bytes:,} bytes")
    try:
        return _Builder(path, content, max_bytes // _BYTES_PER_VALUE).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, content, error) from error
    except yaml.reader.ReaderError as error:
        line = _line_at(content, error.position)
        raise _error(path, line, f"{error.reason}; save the file as UTF-8 text") from error


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path).removeprefix(f"{Path.cwd()}{os.sep}")


def _error(path: Path, line: int, cause: str) -> ConfigError:
    return ConfigError(f"{shown(path)}:{line}: {cause}")


def _line_at(content: bytes, position: int) -> int:
    return content.count(b"\n", 0, position) + 1


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> ConfigError:
    index = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and can meet its own limit first
        return _error(path, index + 1, _TOO_DEEP)
    typed = b"".join(content.splitlines()[index : index + 1])
    cause = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != index:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if re.match(rb" *\t", typed):
        cause += "; indent with spaces, not tabs"
    elif typed.startswith((b"<<<<<<<", b"=======")) or b"\n<<<<<<< " in content:
        cause += "; the file has an unresolved merge conflict"
    elif typed.startswith(b"```"):
        cause += "; remove the ``` lines"
    elif (index_of_space := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        cause += f"; line {_line_at(content, index_of_space)} has a no-break space, which YAML reads as text"
    elif "alias" in (error.context or ""):
        cause += "; put a pattern that starts with * in quotes"
    elif "escape" in (error.problem or "") or "hex" in (error.problem or ""):
        cause += "; write paths with forward slashes, or without double quotes"
    return _error(path, index + 1, cause)


def _scalar(text: str) -> bool | int | float | str | None:
    if text in _WORDS:
        return _WORDS[text]
    if len(text) > _LONG_TEXT:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text


class _Builder:
    def __init__(self, path: Path, content: bytes, max_values: int) -> None:
        self.path = path
        self.events = yaml.parse(content, _LOADER)
        self.anchors: dict[str, Node] = {}
        self.max_values = max_values
        self.values = 0

    def document(self) -> Node:
        root = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.node(event, 0)
                if root and node.value is not None:
                    raise node.error("a second YAML document starts here; the file must hold one")
                root = root or node
        return root or Node(self.path, 1, None)

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if (node := self.anchors.get(event.anchor or "")) is None:
                cause = f"{quoted(f'*{event.anchor}')} names no anchor that ends before it"
                raise _error(self.path, line, f"{cause}; put a pattern that starts with * in quotes")
            self.count(node.size, depth + node.depth, line)
            return node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _error(self.path, line, f"YAML tags such as {quoted(event.tag)} are not supported")

        before = self.values
        if isinstance(event, yaml.ScalarEvent):
            self.count(1 + len(event.value) // _LONG_TEXT, depth, line)
            value = event.value if event.style or event.tag else _scalar(event.value)
            node = Node(self.path, line, value, event.value, self.values - before)
        else:
            self.count(1, depth + 1, line)
            items = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                items.append(self.node(inner, depth + 1))
            content = _mapping(items) if isinstance(event, yaml.MappingStartEvent) else items
            deepest = max((item.depth for item in items), default=0)
            node = Node(self.path, line, content, "", self.values - before, deepest + 1)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def count(self, values: int, depth: int, line: int) -> None:
        self.values += values
        if depth > MAX_DEPTH:
            raise _error(self.path, line, _TOO_DEEP)
        if self.values > self.max_values:
            raise _error(
                self.path, line, f"over the limit of {self.max_values:,} values, with aliases expanded"
            )


def _mapping(items: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key.value, list | dict):
            raise key.error("a key must be a name, not a list or a mapping")
        if key.text in own:
            raise key.error(f"duplicate key {quoted(key.text)}; it is also on line {own[key.text].line}")
        own[key.text] = value if value.line == key.line else replace(value, line=key.line)
    if (merge := own.pop("<<", None)) is None:
        return own

    merged: dict[str, Node] = {}
    for source in merge.value if isinstance(merge.value, list) else [merge]:
        if not isinstance(source.value, dict):
            raise merge.error("'<<' merges a mapping or a list of mappings, as in '<<: *defaults'")
        for name, value in source.value.items():
            merged.setdefault(name, value)
    return merged | own
