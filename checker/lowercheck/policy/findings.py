"""All that a judged result has to say, in one shape, and the one rule for what passes."""

from lowercheck.policy.failures import failure_findings
from lowercheck.policy.leftovers import operator_findings
from lowercheck.results import Finding, Result, Status


def findings_of(result: Result) -> list[Finding]:
    return [*failure_findings(result), *operator_findings(result), *result.findings]


def status_of(result: Result) -> Status:
    if result.error and result.known_failure is None:
        return "error"
    return "fail" if any(finding.level == "error" for finding in findings_of(result)) else "pass"
