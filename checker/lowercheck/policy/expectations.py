"""`expect`: rewrites that must happen."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from lowercheck.config.plan import Expect
from lowercheck.policy.phrases import counted, nearest_hint
from lowercheck.policy.rewrites import times_applied
from lowercheck.results import Finding, Result, Rewrite


def expectation_findings(result: Result, expect: Sequence[Expect]) -> Iterator[Finding]:
    for entry in dict.fromkeys(expect):
        name, count = entry.name, _times_happened(result, entry)
        if count >= entry.count:
            continue
        if _was_cut_short(result):
            message = f"the expected rewrite {name} was not checked: the pair crashed before it happened"
            yield Finding(level="note", kind="expect", message=message)
            continue
        ran = {run.name for run in result.passes}  # not always there, so only the wording may depend on it
        if count:
            outcome = f"happened {counted(count, 'time')}, not {entry.count:,}"
        elif name in ran:
            outcome = "did not happen: it ran but changed nothing"
        else:
            outcome = "did not happen" + nearest_hint(name, ran.union(*map(_credited, result.rewrites)))
        message = f"the expected rewrite {name} {outcome}"
        yield Finding(level="error", kind="expect", message=message, brief={"missing rewrite": 0})


def lost_expectations(before: Result, after: Result, expect: Sequence[Expect]) -> Iterator[Finding]:
    """Those that `after` misses, unless `before` is known to have done no better."""
    for entry in expect:
        if _was_cut_short(before) or _times_happened(after, entry) < _times_happened(before, entry):
            yield from expectation_findings(after, [entry])


def _times_happened(result: Result, entry: Expect) -> int:
    matching = (
        one for one in result.rewrites if any(fnmatchcase(name, entry.name) for name in _credited(one))
    )
    return sum(map(times_applied, matching))


def _credited(rewrite: Rewrite) -> set[str]:
    """A change is recorded under the innermost pass, but the pass that called it made the change too."""
    return {rewrite.name, rewrite.inside or rewrite.name}


def _was_cut_short(result: Result) -> bool:
    return result.error is not None and result.error.stage != "emit"
