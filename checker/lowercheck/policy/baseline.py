"""The baseline: the leftovers and partitions that `lowercheck accept` recorded."""

from collections import Counter
from pathlib import Path

from msgspec import Struct

from lowercheck.config import forms
from lowercheck.config.forms import Entries, Form
from lowercheck.config.yaml_file import Node, read_yaml
from lowercheck.policy.phrases import operator_in

VERSION = 1
MAX_BYTES = 8_000_000

# How many calls are accepted, by the exact names of the operator and of its module.
Calls = dict[tuple[str, str], int]


class PairRecord(Struct, frozen=True, kw_only=True):
    partitions: int | None = None
    calls: Calls = {}
    file: str | None = None  # by which a command's program is known when its target changes

    def calls_beyond(self, other: "PairRecord") -> Calls:
        return Counter(self.calls) - Counter(other.calls)


class Baseline(Struct, frozen=True, kw_only=True):
    pairs: dict[str, PairRecord] = {}  # by "model/target"

    def record(self, pair: str) -> PairRecord:
        return self.pairs.get(pair, PairRecord())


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
