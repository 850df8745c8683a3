"""Telling a user which name they probably meant."""

from collections.abc import Iterable

_MOST_LISTED = 12


def quoted(text: str) -> str:
    """A user's text, on one short line."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def nearest(name: str, valid: Iterable[str]) -> str | None:
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    typed = name[:100].lower()
    close = difflib.get_close_matches(typed, by_lower_case, n=1)
    close = close or [candidate for candidate in by_lower_case if typed and typed in candidate]
    return by_lower_case[close[0]] if close else None


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The message for a name that is not among the valid ones."""
    names = list(valid)
    message = f"unknown {kind} {quoted(name)}"
    if guess := nearest(name, names):
        return f"{message}; did you mean {quoted(guess)}?"
    if not names:
        return message
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"{message}; choose from {', '.join(names[:_MOST_LISTED])}{more}"


def folded(name: str) -> str:
    """What is left of a target's or a choice's name when its case and its kind of dash do not count."""
    return name.strip().lower().replace("_", "-")
