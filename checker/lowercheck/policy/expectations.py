"""`expect`: rewrites that must happen."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from lowercheck.config.plan import Expect
from lowercheck.policy.phrases import counted, nearest_hint
from lowercheck.policy.rewrites import times_applied
from lowercheck.results import Finding, Result


def expectation_findings(result: Result, expect: Sequence[Expect]) -> Iterator[Finding]:
    # A change is credited to the innermost pass, but the pass that called it made the change too.
    credited = [({one.name, one.inside or one.name}, times_applied(one)) for one in result.rewrites]
    for entry in dict.fromkeys(expect):
        name = entry.name
        count = sum(times for names, times in credited if any(fnmatchcase(one, name) for one in names))
        if count >= entry.count:
            continue
        if result.error and result.error.stage != "emit":
            message = f"the expected rewrite {name} was not checked: the pair crashed before it happened"
            yield Finding(level="note", kind="expect", message=message)
            continue
        ran = {run.name for run in result.passes}  # not always there, so only the wording may depend on it
        if count:
            outcome = f"happened {counted(count, 'time')}, not {entry.count:,}"
        elif name in ran:
            outcome = "did not happen: it ran but changed nothing"
        else:
            outcome = "did not happen" + nearest_hint(name, ran.union(*(names for names, _ in credited)))
        message = f"the expected rewrite {name} {outcome}"
        yield Finding(level="error", kind="expect", message=message, brief={"missing rewrite": 0})
