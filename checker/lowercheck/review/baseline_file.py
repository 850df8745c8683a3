"""The baseline on disk: sorted YAML with one line an entry, so that git merges it well."""

import re
from pathlib import Path

import yaml

from lowercheck.files import write_atomically
from lowercheck.review.records import Baseline, PairRecord

VERSION = 1
_HEADER = "# What lowercheck accepts. Commit this file; `lowercheck accept` rewrites it."
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_NOT_TEXT_IN_YAML = ("true", "false", "yes", "no", "on", "off", "null")


def read_baseline(path: Path) -> Baseline:
    """A file that does not exist accepts nothing."""
    if not path.exists():
        return Baseline()
    pairs = yaml.safe_load(path.read_bytes())["pairs"] or {}
    return Baseline(
        pairs={
            name: PairRecord(
                partitions=pair.get("partitions"),
                calls={(one["op"], one.get("module", "")): one["count"] for one in pair.get("leftovers", [])},
            )
            for name, pair in pairs.items()
        }
    )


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
