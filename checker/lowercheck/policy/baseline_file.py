"""The baseline on disk: sorted YAML with one line an entry, so that git merges it well."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from lowercheck.config import forms
from lowercheck.config.forms import Entries, Form
from lowercheck.config.yaml_file import Node, parse_yaml, read_yaml
from lowercheck.files import write_atomically
from lowercheck.policy.baseline_comments import Subject, with_comments
from lowercheck.policy.phrases import operator_in
from lowercheck.policy.records import Baseline, Calls, PairRecord

VERSION = 1
MAX_BYTES = 8_000_000
_HEADER = "# What lowercheck accepts. Commit this file; `lowercheck accept` updates it."
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_NOT_TEXT_IN_YAML = ("true", "false", "yes", "no", "on", "off", "null")


def _exact_name(node: Node, key: str) -> str:
    if isinstance(node.value, list | dict):
        raise forms.mismatch(node, key, "a name")
    return node.text


def _pair_record(pair: Entries, _: Node) -> PairRecord:
    calls: Calls = {}
    for entry in pair.get("leftovers", ()):
        names = entry["op"], entry.get("module", "")
        if names in calls:  # adding them up would accept more than either side of a merge did
            raise entry.node.error(f"{operator_in(*names)!r} is listed twice for this pair; keep one line")
        calls[names] = entry["count"]
    return PairRecord(partitions=pair.get("partitions"), calls=calls, file=pair.get("file"))


_NAME = Form(_exact_name, {})
_ENTRY = forms.record({"op": _NAME, "module": _NAME, "count": forms.integer(1)}, required=("op", "count"))
_PAIR = forms.record({"file": _NAME, "partitions": forms.integer(), "leftovers": forms.many(_ENTRY)})
_FILE = forms.record(
    {"version": forms.integer(), "pairs": forms.named(forms.converted(_PAIR, _pair_record))},
    required=("version",),
)


def read_baseline(path: Path | None) -> Baseline:
    """A file that is missing or empty accepts nothing."""
    if not path or not path.exists() or (document := read_yaml(path, MAX_BYTES)).value is None:
        return Baseline()
    # Before the other keys, which a later version may have changed.
    version = document.value.get("version") if isinstance(document.value, dict) else None
    if version and forms.integer(1).read(version, "version") != VERSION:
        raise version.error(
            f"this lowercheck reads baselines of version {VERSION}, not {version.value}; upgrade lowercheck"
        )
    return Baseline(pairs=dict(_FILE.read(document, "the baseline").get("pairs", {})))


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
