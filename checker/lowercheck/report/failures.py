"""The wording of a crash and of a mismatch, either of which may be a known failure."""

import re

from lowercheck.report.diagnostic import Detail, Diagnostic, library
from lowercheck.report.text import listed, named, named_pass, one_line
from lowercheck.results import Crash, Numerics, Result

_STAGES = {
    "load": "loading the model",
    "export": "export",
    "quantize": "quantisation",
    "lower": "lowering",
    "emit": "emitting the program",
}
_MOST_LINES = 4  # after the first
_LONGEST_LINE = 240
_MOST_SUSPECTS = 4
_FRAME = re.compile(r'(?:stack trace: )?File ".*", line \d')


def crash(result: Result, error: Crash) -> Diagnostic:
    title = f"{_STAGES[error.stage]} failed" + (f" in {named_pass(error.pass_)}" if error.pass_ else "")
    first, *rest = _lines(error.message) or [""]
    why = named(error.type) + (f": {one_line(first)}" if first else "")
    diagnostic = _excusable(result, title, [Detail("why", why)])
    diagnostic.place, diagnostic.details = error, library(error)
    diagnostic.excerpt = [one_line(line, _LONGEST_LINE) for line in rest[:_MOST_LINES]]
    if len(rest) > _MOST_LINES:
        diagnostic.excerpt.append("…")
    if error.log:
        diagnostic.logs = [Detail("log", f"`{error.log}`")]  # never shortened: it is there to be opened
    if error.stage in ("load", "export"):  # there is no graph to work on
        diagnostic.explainable = False
    return diagnostic


def _lines(message: str) -> list[str]:
    """Without the stack traces that messages quote: the log has those, and the finding has the line."""
    lines: list[str] = []
    in_trace = False
    for line in filter(str.strip, message.splitlines()):
        if _FRAME.match(line.strip()):
            if not in_trace and len(lines) > 1 and lines[-1].endswith(":"):
                lines.pop()  # the trace's heading
            in_trace = True
        elif not (in_trace := in_trace and line.startswith("    ")):
            lines.append(line.rstrip())
    return lines or message.strip().splitlines()


def mismatch(result: Result) -> Diagnostic:
    why = [Detail("why", _difference(result.numerics)), Detail("begins", _beginning(result.numerics))]
    return _excusable(result, "the lowered program computes different numbers", why)


def _difference(numerics: Numerics) -> str:
    output = numerics.output or "an output"
    if numerics.error is None:
        return numerics.reason or f"{output} differs"
    allowed = "" if numerics.tolerance is None else f", where {numerics.tolerance:.3g} is allowed"
    remark = f"; {numerics.reason}" if numerics.reason else ""
    return f"{output} is off by up to {numerics.error:.3g}{allowed}{remark}"


def _beginning(numerics: Numerics) -> str:
    suspects = [named_pass(name) for name in ([numerics.pass_] if numerics.pass_ else numerics.span)]
    if len(suspects) > _MOST_SUSPECTS:
        return f"in one of {len(suspects):,} passes, from {suspects[0]} to {suspects[-1]}"
    if len(suspects) > 1:
        return f"in one of {listed(suspects, _MOST_SUSPECTS)}"
    return f"in {suspects[0]}" if suspects else "no single pass could be singled out"


def _excusable(result: Result, title: str, why: list[Detail]) -> Diagnostic:
    known = result.known_failure
    return Diagnostic(
        level="error" if known is None else "known",
        model=result.model,
        targets=[result.target],
        title=title,
        why=why if known is None else [*why, Detail("known", known)],
        explainable=known is None,
    )
