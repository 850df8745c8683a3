"""The ExecuTorch releases that lowercheck is tested on. It imports no torch."""

import re
import sys

from lowercheck.errors import SetupError

TORCH_FOR = {"1.4": "2.13", "1.5": "2.14", "1.6": "2.15", "1.7": "2.16"}  # oldest first
_SLOWER = "so it takes no shortcuts and is slower"


def series(version: str) -> str:
    """Such as "2.15" for "2.15.0+cpu"."""
    return ".".join(version.split(".")[:2])


def check_releases(versions: dict[str, str]) -> list[str]:
    """Refuse releases that cannot work. Returns notes on those that are merely untested."""
    executorch, torch = versions.get("executorch"), versions.get("torch")
    if executorch is None or torch is None:
        raise SetupError(
            f"{'ExecuTorch' if executorch is None else 'torch'} is not installed for {sys.executable}. "
            "Install it: pip install executorch torch"
        )
    wanted = TORCH_FOR.get(series(executorch))
    if wanted is None:
        oldest = min(TORCH_FOR, key=_numbers)
        if _numbers(executorch) < _numbers(oldest):
            raise SetupError(
                f"ExecuTorch {executorch} is too old: lowercheck needs {oldest} or later. "
                "Upgrade it: pip install --upgrade executorch torch"
            )
        return [f"lowercheck has not been tested on ExecuTorch {executorch}, {_SLOWER}."]
    if series(torch) != wanted:
        if re.search(r"dev|a0", executorch):  # a nightly or a source build follows torch's nightlies
            return [
                f"lowercheck has not been tested on ExecuTorch {executorch} with torch {torch}, {_SLOWER}."
            ]
        raise SetupError(
            f"ExecuTorch {executorch} needs torch {wanted}, but torch {torch} is installed. "
            f"Install the right one: pip install 'torch=={wanted}.*'"
        )
    return []


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", series(version))]
