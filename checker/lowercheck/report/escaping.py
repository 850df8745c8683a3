"""Text as GitHub Markdown that shows it and does nothing else.

Backslashes do not stop GitHub from making a mention, an issue link or an emoji; a code span does.
So only plain words and numbers stay prose, and everything else becomes code.
"""

import re
from itertools import groupby

from lowercheck.policy.phrases import one_line
from lowercheck.report.text import pieces

_LONGEST_PROSE = 1500
_WORD = r"(?![a-fA-F]{7})[A-Za-z]+(?:['-][A-Za-z]+)*"  # seven hexadecimal digits may be a commit
_NUMBER = r"[+-]?(?:\d(?:\.\d{1,5})?e[+-]\d{1,3}|\d{1,6}(?:[.,]\d{1,6})*)%?"
_PLAIN = re.compile(rf"(?!(?i:www)\.)(?:\(?(?:{_WORD}|{_NUMBER}|→)\)?[.,;:?]?|\(|\)?[.,;:?]?)", re.ASCII)
_LIST_MARKER = re.compile(r"\d+[.)]")


def code(text: str, longest: int = 300) -> str:
    text = one_line(text, longest).strip()
    fence = "`" * (_longest_run(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def code_block(lines: list[str], language: str = "python") -> str:
    text = "\n".join(one_line(line, 300) for line in lines)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def prose(wording: str) -> str:
    """One line, in which backticks mark names."""
    tokens: list[tuple[bool, str]] = []  # whether it is code, and its text
    for index, piece in enumerate(pieces(one_line(wording, _LONGEST_PROSE).strip())):
        if index % 2 and not piece.isspace():
            tokens.append((True, piece))
            continue
        for word in filter(None, re.split("( +)", piece)):
            if word.isspace():
                tokens += [(False, " ")] if tokens and tokens[-1][1] != " " else []
            elif _PLAIN.fullmatch(word) and (tokens or not _LIST_MARKER.fullmatch(word)):
                tokens.append((False, word))
            elif word[-1] in ".,;:?" and len(word) > 1:
                tokens += [(True, word[:-1]), (False, word[-1])]
            else:
                tokens.append((True, word))
    for index in range(1, len(tokens) - 1):  # `a` `b` reads better as `a b`
        if tokens[index][1].isspace() and tokens[index - 1][0] and tokens[index + 1][0]:
            tokens[index] = (True, " ")
    runs = ((is_code, "".join(text for _, text in run)) for is_code, run in groupby(tokens, lambda t: t[0]))
    return "".join(code(text, _LONGEST_PROSE) if is_code else text for is_code, text in runs)


def in_cell(markdown: str) -> str:
    """A table splits at a bar even inside a code span."""
    return markdown.replace("|", "\\|")
