"""The one rule for what passes."""

from lowercheck.results import Result, Status


def status_of(result: Result) -> Status:
    """The status that a judged result's content amounts to."""
    excused = result.known_failure is not None
    if result.error and not excused:
        return "error"
    failed = (
        bool(result.refused)
        or (result.numerics.status == "mismatch" and not excused)
        or not all(leftover.accepted for leftover in result.leftovers)
        or any(finding.level == "error" for finding in result.findings)
    )
    return "fail" if failed else "pass"
