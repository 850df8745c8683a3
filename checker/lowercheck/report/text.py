"""Wording made safe for a log, and split at its backticks."""

import re

# GitHub's runner obeys `::` at the start of a line and `##[` anywhere in one.
_COMMAND_START = re.compile(r"^([^\S\n]*:):", re.MULTILINE)


def without_commands(text: str) -> str:
    """Output that a CI log can hold without running a workflow command."""
    return _COMMAND_START.sub(r"\1 :", text).replace("##[", "## [")


def pieces(wording: str) -> list[str]:
    """Prose at the even indexes, and what stood in backticks at the odd ones."""
    return re.split(r"`([^`]+)`", wording)


def plain(wording: str) -> str:
    return "".join(pieces(wording))
