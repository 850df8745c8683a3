"""Vela's estimates for each partition."""

import csv
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lowercheck.results import Estimates
from lowercheck.worker.compat.patching import moved, wrap
from lowercheck.worker.observe.observations import Observations


def observe(seen: Observations) -> None:
    def vela(stock: Callable[..., Any], arguments: list[str]) -> Any:
        # ExecuTorch splits the arguments at every space, those in the temporary folder's path too.
        temporary = tempfile.gettempdir()
        joined = " ".join(arguments).replace(temporary, "\0")
        arguments = [word.replace("\0", temporary) for word in joined.split(" ")]
        status = stock(arguments)
        folder = next(
            word.partition("=")[2] for word in reversed(arguments) if word.startswith("--output-dir=")
        )
        for summary in Path(folder).glob("*summary*.csv"):
            seen.heard_from.add("ethos-u")
            if seen.current:
                seen.current.estimates = _estimates(summary)
        return status

    wrap("ethosu.vela.vela:main", vela)


def _estimates(summary: Path) -> Estimates:
    row = next(csv.DictReader(summary.read_text().splitlines()), {})

    def total(scale: int, *columns: str) -> int | None:
        if row and row.keys().isdisjoint(columns):
            raise moved(f"Vela's summary has no {columns[0]}")
        values = [float(row[column]) for column in columns if row.get(column)]
        return round(sum(values) * scale) or None

    return Estimates(
        sram_bytes=total(1024, "sram_memory_used"),
        flash_bytes=total(1024, "on_chip_flash_memory_used", "off_chip_flash_memory_used"),
        cycles=total(1, "cycles_total"),
    )
