"""The baseline on disk: sorted YAML with one line an entry, so that git merges it well."""

import re
from pathlib import Path

import yaml

from lowercheck.config import forms
from lowercheck.config.forms import Entries, Form
from lowercheck.config.yaml_file import Node, read_yaml
from lowercheck.files import write_atomically
from lowercheck.policy.phrases import operator_in
from lowercheck.policy.records import Baseline, Calls, PairRecord

VERSION = 1
MAX_BYTES = 8_000_000
_HEADER = "# What lowercheck accepts. Commit this file; `lowercheck accept` rewrites it."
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
    return PairRecord(partitions=pair.get("partitions"), calls=calls)


_NAME = Form(_exact_name, {})
_ENTRY = forms.record({"op": _NAME, "module": _NAME, "count": forms.integer(1)}, required=("op", "count"))
_PAIR = forms.record({"partitions": forms.integer(), "leftovers": forms.many(_ENTRY)})
_FILE = forms.record(
    {"version": forms.integer(), "pairs": forms.named(forms.converted(_PAIR, _pair_record))},
    required=("version",),
)


def read_baseline(path: Path) -> Baseline:
    """A file that is missing or empty accepts nothing."""
    if not path.exists() or (document := read_yaml(path, MAX_BYTES)).value is None:
        return Baseline()
    # Before the other keys, which a later version may have changed.
    version = document.value.get("version") if isinstance(document.value, dict) else None
    if version and forms.integer(1).read(version, "version") != VERSION:
        raise version.error(
            f"this lowercheck reads baselines of version {VERSION}, not {version.value}; upgrade lowercheck"
        )
    return Baseline(pairs=dict(_FILE.read(document, "the baseline").get("pairs", {})))


def write_baseline(path: Path, baseline: Baseline) -> None:
    lines = [_HEADER, f"version: {VERSION}", "pairs:"]
    for name, record in sorted(baseline.pairs.items()):
        lines += ["", f"  {_scalar(name)}:"]
        if record.partitions is not None:
            lines.append(f"    partitions: {record.partitions}")
        if record.calls:
            lines.append("    leftovers:")
        for (op, module), count in sorted(record.calls.items()):
            in_module = f"module: {_scalar(module)}, " if module else ""
            lines.append(f"      - {{op: {_scalar(op)}, {in_module}count: {count}}}")
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT_IN_YAML:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")
