"""`expect`: rewrites that must happen."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from lowercheck.policy.phrases import nearest_hint
from lowercheck.results import Finding, Result


def expectation_findings(result: Result, expect: Sequence[str]) -> Iterator[Finding]:
    if not expect:
        return
    # A change is credited to the innermost pass, but the pass that called it made the change too.
    happened = {name for rewrite in result.rewrites for name in (rewrite.name, rewrite.inside) if name}
    ran = {run.name for run in result.passes}  # not always there, so only the wording may depend on it
    for name in dict.fromkeys(expect):
        if any(fnmatchcase(rewrite, name) for rewrite in happened):
            continue
        if result.error and result.error.stage != "emit":
            message = f"the expected rewrite {name} was not checked: the pair crashed before it happened"
            yield Finding(level="note", kind="expect", message=message)
        else:
            detail = ": it ran but changed nothing" if name in ran else nearest_hint(name, happened | ran)
            message = f"the expected rewrite {name} did not happen{detail}"
            yield Finding(level="error", kind="expect", message=message, brief={"missing rewrite": 0})
