"""Compare lowercheck's JSON results with those of the stock script, pair by pair.

python benchmarks/agreement.py results.json stock.json
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def disagreements(ours: list[Row], stock: list[Row], *, hashes: bool = True) -> list[str]:
    by_pair = {(result["model"], result["target"]): result for result in ours}
    found = []
    for row in stock:
        result = by_pair.get((row["model"], row["target"]))
        mine = _as_stock_row(result) if result else {}
        row = row | {"outside": _bare(row.get("outside"))}
        # Ethos-U's bytes are those of Arm's own script, which the tests compare them with.
        same_bytes = hashes and not row["target"].startswith("ethos-")
        for key in ("stage", "error", "partitions", "outside", *["pte_sha256"] * same_bytes):
            if mine.get(key) != row.get(key):
                found.append(f"{row['model']}/{row['target']}: {key} is {mine.get(key)}, not {row.get(key)}")
    return found


def _bare(counts: dict[str, int] | None) -> dict[str, int] | None:
    """The stock script leaves the namespace off operators that are not in the edge dialect."""
    return counts and {name.removeprefix("aten."): count for name, count in counts.items()}


def _as_stock_row(result: Row) -> Row:
    outside = Counter(result["harmless"])
    for leftover in result["leftovers"]:
        outside[leftover["op"]] += leftover["count"]
    error = result["error"] or {}
    return {
        "stage": error.get("stage", "done"),
        "error": error.get("type"),
        "partitions": result["partitions"],
        "outside": None if result["partitions"] is None else _bare(outside),
        "pte_sha256": result["pte_sha256"],
    }


if __name__ == "__main__":
    ours, stock = (json.loads(Path(name).read_bytes())["results"] for name in sys.argv[1:])
    lines = disagreements(ours, stock)
    print(*lines, f"{len(stock)} pairs, {len(lines)} disagreements", sep="\n")
    sys.exit(bool(lines))
