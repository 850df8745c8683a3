"""Carrying the user's comments from a baseline's old text to its new one."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import yaml

# What a line states: a key or a pair's name, then a pair's key, or an operator and its module.
Subject = tuple[str, ...]
_TOP, _END = ("", "top"), ("", "end")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class _Comments:
    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)


def with_comments(
    lines: Sequence[tuple[Subject, str]], old: bytes, old_subjects: Mapping[int, Subject], header: str
) -> Iterator[str]:
    """`old_subjects` is by line number. The comments of a line that has gone move to the end."""
    comments = _comments_by_subject(old, old_subjects)
    end = comments.pop(_END, _Comments()).above
    yield from comments.pop(_TOP, _Comments([header])).above
    for subject, line in lines:
        own, indent = comments.pop(subject, _Comments()), " " * _indent(line)
        yield from (indent + comment for comment in own.above + own.beside[:-1])
        yield "  ".join([line, *own.beside[-1:]])
        # Deeper than any line, so that it is not taken for a comment on the next.
        yield from (" " * 8 + comment for comment in own.below)
    if end or comments:
        yield from ["", *end]
    for subject, own in comments.items():
        name = " ".join(part if part.isprintable() else ascii(part) for part in subject if part)
        yield f"# No longer listed: {name}"
        yield from own.above + own.beside + own.below


def _comments_by_subject(content: bytes, subjects: Mapping[int, Subject]) -> dict[Subject, _Comments]:
    text = content.decode(yaml.reader.Reader(content).encoding).removeprefix("\ufeff")
    lines = ["", *re.split("\r\n|[\r\n\x85\u2028\u2029]", text)]  # numbered as YAML numbers them
    numbers = sorted(subjects)
    found: dict[Subject, _Comments] = defaultdict(_Comments)
    for number, column in _comment_starts(text, lines):
        comment = lines[number][column:].rstrip()
        count = bisect.bisect_right(numbers, number)
        following = numbers[count] if count < len(numbers) else 0
        if not count:
            found[_TOP].above.append(comment)
        elif lines[number][:column].strip():
            found[subjects[numbers[count - 1]]].beside.append(comment)
        elif column > _indent(lines[following]) and column >= _indent(lines[numbers[count - 1]]):
            found[subjects[numbers[count - 1]]].below.append(comment)
        else:
            found[subjects.get(following, _END)].above.append(comment)
    return found


def _comment_starts(text: str, lines: list[str]) -> Iterator[tuple[int, int]]:
    """A # starts a comment unless it is inside a value."""
    values_end: dict[int, int] = {}
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.ScalarEvent) and event.value and event.start_mark and event.end_mark:
            last = event.end_mark.line + 1
            values_end |= {number: len(lines[number]) for number in range(event.start_mark.line + 1, last)}
            values_end[last] = event.end_mark.column
    for number, line in enumerate(lines):
        if (column := line.find("#", values_end.get(number, 0))) >= 0:
            yield number, column


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
