"""The findings for a crash and for the program's faults, any of which may be a known failure."""

import re
from collections.abc import Iterator

from lowercheck.policy.phrases import at_line, listed, named, named_pass, one_line
from lowercheck.results import Crash, Detail, Fault, Finding, Located, Result

_STAGES = {
    "load": "loading the model",
    "command": "the command",
    "export": "export",
    "quantize": "quantisation",
    "lower": "lowering",
    "emit": "emitting the program",
    "numerics": "checking the program",
}
_MOST_LINES = 4  # after the first
_LONGEST_LINE = 240
_MOST_SUSPECTS = 4
_FRAME = re.compile(r'(?:stack trace: )?File ".*", line \d')


def faults_of(result: Result) -> list[Fault]:
    """A status of `mismatch` or `failed` always has a fault, even in results that list none."""
    numerics = result.numerics
    explained = any(fault.status == numerics.status for fault in numerics.faults)
    ended_by_crash = numerics.status == "failed" and result.error is not None
    if numerics.status not in ("mismatch", "failed") or explained or ended_by_crash:
        return numerics.faults
    wrong = numerics.status == "mismatch"
    shared = ("status", "reason", "pass_", "span", "output", "error", "tolerance")
    return [
        *numerics.faults,
        Fault(
            kind="numbers" if wrong else "unfinished",
            title="the lowered program computes different numbers" if wrong else "the check did not finish",
            known_failure=result.known_failure,
            **{name: getattr(numerics, name) for name in shared},
        ),
    ]


def failure_findings(result: Result) -> Iterator[Finding]:
    if result.error:
        yield _excusable(_crash(result.error), result.known_failure)
    for fault in faults_of(result):
        yield _excusable(_fault(fault), fault.known_failure)
    for warning in result.numerics.warnings:
        finding = _fault(warning)
        finding.level, finding.explainable = "warning", False
        yield finding


def library_line(place: Located) -> list[Detail]:
    if place.library_file is None:
        return []
    return [Detail("library", named(at_line(place.library_file, place.library_line)))]


def _crash(error: Crash) -> Finding:
    first, excerpt = _quoted(error.message)
    return Finding(
        level="error",
        kind="crash",
        brief={"did not lower": 0},
        message=f"{_STAGES[error.stage]} failed" + (f" in {named_pass(error.pass_)}" if error.pass_ else ""),
        place=error,
        why=[Detail("why", named(error.type) + (f": {one_line(first)}" if first else ""))],
        excerpt=excerpt,
        details=library_line(error),
        logs=[Detail("log", f"`{error.log}`")] if error.log else [],  # never shortened: it is to be opened
        explainable=error.stage not in ("load", "command", "export"),  # those leave no graph to work on
    )


def _fault(fault: Fault) -> Finding:
    reason, excerpt = _quoted(fault.reason or "")
    why = {
        "why": "; ".join(filter(None, [_difference(fault), reason])),
        "call": fault.call,
        "begins": _beginning(fault),
        "fix": fault.advice,
    }
    return Finding(
        level="error",
        kind=fault.kind,
        brief={"wrong numbers" if fault.status == "mismatch" else "run failed": 0},
        message=fault.title,
        place=fault,
        why=[Detail(label, text) for label, text in why.items() if text],
        excerpt=excerpt,
        details=library_line(fault),
        explainable=True,
    )


def _excusable(finding: Finding, known: str | None) -> Finding:
    if known is not None:
        finding.level, finding.explainable = "known", False
        finding.why.append(Detail("known", known))
    return finding


def _quoted(message: str) -> tuple[str, list[str]]:
    """The first line and the next few, without stack traces: the log has those, and the finding the line."""
    lines: list[str] = []
    in_trace = False
    for line in filter(str.strip, message.splitlines()):
        if _FRAME.match(line.strip()):
            if not in_trace and len(lines) > 1 and lines[-1].endswith(":"):
                lines.pop()  # the trace's heading
            in_trace = True
        elif not (in_trace := in_trace and line.startswith("    ")):
            lines.append(line.rstrip())
    first, *rest = lines or message.strip().splitlines() or [""]
    shown = [one_line(line, _LONGEST_LINE) for line in rest[:_MOST_LINES]]
    return first, [*shown, "…"] if len(rest) > _MOST_LINES else shown


def _difference(fault: Fault) -> str:
    if fault.error is None:
        return f"{fault.output} differs" if fault.output and not fault.reason else ""
    allowed = "" if fault.tolerance is None else f", where {fault.tolerance:.3g} is allowed"
    return f"{fault.output or 'an output'} is off by up to {fault.error:.3g}{allowed}"


def _beginning(fault: Fault) -> str:
    suspects = [named_pass(name) for name in ([fault.pass_] if fault.pass_ else fault.span)]
    if len(suspects) > _MOST_SUSPECTS:
        return f"in one of {len(suspects):,} passes, from {suspects[0]} to {suspects[-1]}"
    return f"in {'one of ' if suspects[1:] else ''}{listed(suspects, _MOST_SUSPECTS)}" if suspects else ""
