"""ExecuTorch's warnings that a program may be wrong. Each is known by the module that gives it."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lowercheck.results import Fault, Numerics
from lowercheck.worker.compat.patching import wrap_attribute
from lowercheck.worker.compat.warners import WARNERS
from lowercheck.worker.observe.observations import Observations


def listen(seen: Observations) -> None:
    def heard(path: str, text: str) -> bool:
        for module, warner in WARNERS.items():
            if Path(path).with_suffix("").as_posix().endswith(module.replace(".", "/")):
                title = f"ExecuTorch warns that {warner.title}"
                seen.warnings[warner.kind] = Fault(kind=warner.kind, title=title, reason=text)
        return True

    def shown(stock: Callable[..., Any], message: Warning, kind: type, path: str, *rest: object) -> None:
        heard(path, str(message))
        stock(message, kind, path, *rest)

    wrap_attribute(warnings, "showwarning", shown)
    for module in WARNERS:
        logging.getLogger(module).addFilter(
            lambda record: record.levelno < logging.WARNING or heard(record.pathname, record.getMessage())
        )


def added_to(numerics: Numerics, seen: Observations) -> Numerics:
    """Adds those that running the program has not already confirmed or refuted."""
    settled = {warner.kind for warner in WARNERS.values() if warner.a_run_settles_it and numerics.calls}
    settled |= {fault.kind for fault in (*numerics.faults, *numerics.warnings)}
    numerics.warnings = [
        *numerics.warnings,
        *(one for kind, one in seen.warnings.items() if kind not in settled),
    ]
    return numerics
