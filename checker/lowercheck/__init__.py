"""Check that PyTorch models still lower cleanly through ExecuTorch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lowercheck.api import check
    from lowercheck.errors import LowercheckError
    from lowercheck.results import Report, Result

__all__ = ["LowercheckError", "Report", "Result", "check"]
_HOMES = {"check": "api", "LowercheckError": "errors", "Report": "results", "Result": "results"}


def __getattr__(name: str) -> Any:
    # Late, because the Action imports this package before the dependencies are installed.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"lowercheck.{_HOMES[name]}"), name)
