"""Which releases of ExecuTorch a repository asks for, in its lock files and its lists of requirements."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from lowercheck.compare.git import repository_root

_FILES = (
    *("*.lock", "pylock*.toml", "*conda-lock.y*ml", "pyproject.toml", "pixi.toml", "Pipfile"),
    *("setup.cfg", "setup.py", "*requirements*.txt", "*requirements*.in", "requirements/*.txt"),
    *("constraints*.txt", "environment*.y*ml", "conda*.y*ml"),
)
_CLAUSE = r"([<>=!~^]*) *(\d[\w.*]*)"
_NAME = r"(?<![\w./-])executorch"
_LOCKED = r"""^[ -]*name *[=:] *"?executorch"?\s+version *[=:] *["']?(\d[\w.]*)"""
_REQUIRED = (
    # As pip and conda take it.
    rf"{_NAME} *(?:\[[^\]\n]*\])? *\(? *([<>=!~]+ *\d[\w.*+]*(?:[ ,]+[<>=!~]+ *\d[\w.*+]*)*)",
    # A key of Poetry, Pipenv or pixi.
    r"""^ *"?executorch"? *[=:] *(?:\{[^}]*?\bversion"? *[=:] *)?["']([<>=!~^ ]*\d[^"'\n]*)""",
)


class Pin(NamedTuple):
    file: Path
    choices: list[SpecifierSet]  # a file can name several, as for several platforms

    def admits(self, version: str) -> bool:
        return any(choice.contains(version, prereleases=True) for choice in self.choices)

    def __str__(self) -> str:
        return " or ".join(f"executorch{choice}" for choice in self.choices)


def find_pins(folder: Path) -> list[Pin]:
    """Those of the nearest folder that has any, from this one up to the repository's top."""
    top = repository_root(folder) or folder
    for here in (folder, *folder.parents):
        files = sorted({file for pattern in _FILES for file in here.glob(pattern) if file.is_file()})
        pins = [Pin(file, choices) for file in files if (choices := list(dict.fromkeys(_specifiers(file))))]
        if pins or here.samefile(top):
            return pins
    return []


def _specifiers(file: Path) -> Iterator[SpecifierSet]:
    # Without the zero bytes, what PowerShell saves from `pip freeze` reads like any other file.
    text = re.sub(r"\0|#.*", "", file.read_text("ascii", errors="ignore"))
    flags = re.MULTILINE | re.IGNORECASE
    # A lock file also lists the wider ranges that other packages ask for.
    locked = re.findall(_LOCKED, text, flags)
    for found in locked or [one for spelling in _REQUIRED for one in re.findall(spelling, text, flags)]:
        for choice in re.sub(r"\+[\w.]*", "", found).split("||"):  # any build of a release will do
            with suppress(InvalidSpecifier):
                yield SpecifierSet(",".join(_pep440_clause(*each) for each in re.findall(_CLAUSE, choice)))


def _pep440_clause(operator: str, version: str) -> str:
    """Poetry and conda have operators of their own."""
    if operator in ("^", "~"):
        kept = version.split(".")[: 1 if operator == "^" else 2]
        return f">={version},=={'.'.join(kept)}.*"
    if operator == "=" and re.fullmatch(r"\d+(\.\d+)?", version):
        return f"=={version}.*"
    return f"{operator if operator.strip('=') else '=='}{version}"
