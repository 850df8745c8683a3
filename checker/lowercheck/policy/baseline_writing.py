"""Writing the baseline: sorted YAML with one line an entry, so that git merges it well."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from lowercheck.config.yaml_file import Node, parse_yaml
from lowercheck.files import write_atomically
from lowercheck.policy.baseline import MAX_BYTES, VERSION, Baseline
from lowercheck.policy.baseline_comments import Subject, with_comments

_HEADER = "# What lowercheck accepts. Commit this file; `lowercheck accept` updates it."
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_NOT_TEXT_IN_YAML = ("true", "false", "yes", "no", "on", "off", "null")


def write_baseline(path: Path, baseline: Baseline) -> None:
    """It keeps the comments of the file that is there, which `read_baseline` has taken."""
    old = path.read_bytes() if path.exists() else b""
    subjects = dict(reversed(list(_subjects(parse_yaml(path, old, MAX_BYTES)))))  # a line's first wins
    lines = with_comments(list(_lines(baseline)), old, subjects, _HEADER)
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())


def _lines(baseline: Baseline) -> Iterator[tuple[Subject, str]]:
    yield ("version",), f"version: {VERSION}"
    yield ("pairs",), "pairs:"
    for name, record in sorted(baseline.pairs.items()):
        yield (), ""
        yield (name,), f"  {_scalar(name)}:"
        if record.file:
            yield (name, "file"), f"    file: {_scalar(record.file)}"
        if record.partitions is not None:
            yield (name, "partitions"), f"    partitions: {record.partitions}"
        if record.calls:
            yield (name, "leftovers"), "    leftovers:"
        for (op, module), count in sorted(record.calls.items()):
            in_module = f"module: {_scalar(module)}, " if module else ""
            yield (name, op, module), f"      - {{op: {_scalar(op)}, {in_module}count: {count}}}"


def _subjects(document: Node) -> Iterator[tuple[int, Subject]]:
    """The number of each line that states something."""
    for key, top in _keys(document).items():
        yield top.line, (key,)
        for name, pair in _keys(top).items():
            yield pair.line, (name,)
            for part, node in _keys(pair).items():
                yield node.line, (name, part)
                for entry in node.value if isinstance(node.value, list) else [node]:
                    if "op" in (keys := _keys(entry)):
                        subject = name, keys["op"].text, keys["module"].text if "module" in keys else ""
                        yield from ((each.line, subject) for each in (entry, *keys.values()))


def _keys(node: Node) -> dict[str, Node]:
    return node.value if isinstance(node.value, dict) else {}


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT_IN_YAML:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")
