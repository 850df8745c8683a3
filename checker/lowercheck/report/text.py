"""Text that came from models, made safe to show, and small pieces of wording."""

import re
from collections.abc import Iterable

LONGEST_TEXT = 600

# GitHub's runner obeys `::` at the start of a line and `##[` anywhere in one.
_COMMAND_START = re.compile(r"^([^\S\n]*:):", re.MULTILINE)


def one_line(text: str, longest: int = LONGEST_TEXT) -> str:
    """At most about `longest` characters, with control and invisible characters spelt out."""
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def without_commands(text: str) -> str:
    """Output that a CI log can hold without running a workflow command."""
    return _COMMAND_START.sub(r"\1 :", text).replace("##[", "## [")


def named(name: str) -> str:
    """A name in backticks, which the formats that can show it as code do."""
    return "`" + one_line(name, 200).replace("`", "'") + "`"


def named_pass(name: str) -> str:
    """Where a pass is expected there may be a phrase, such as "TOSA serialisation"."""
    return one_line(name, 200).replace("`", "'") if " " in name else named(name)


def pieces(wording: str) -> list[str]:
    """Prose at the even indexes, and what stood in backticks at the odd ones."""
    return re.split(r"`([^`]+)`", wording)


def plain(wording: str) -> str:
    return "".join(pieces(wording))


def listed(items: Iterable[str], most: int = 4, rest: str = "more") -> str:
    """`a, b and c`, or `a, b, c and 5 more`, without repeats."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def tally(counts: dict[str, int], most: int = 4) -> str:
    """Operators with their counts, the most frequent first."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return listed((times(op, count) for op, count in ranked), most, "other kinds")


def times(op: str, count: int) -> str:
    return named(op) if count == 1 else f"{count:,} {named(op)}"


def size(count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"
