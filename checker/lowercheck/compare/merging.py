"""Joining the parts of one run into one report."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from lowercheck.errors import LowercheckError
from lowercheck.policy.phrases import pair_name
from lowercheck.results import Comparison, Report, Shard


def merge(reports: Sequence[Report]) -> Report:
    """All the shards of a run, or runs of one config and commit that checked different pairs.

    The order of `reports` does not matter: the pairs of several come out sorted by name.
    """
    if not reports:
        raise LowercheckError("there are no results to merge")
    _require_one("configs", {report.config for report in reports})
    _require_one("commits", {report.commit for report in reports if report.commit})
    _require_all_shards([report.shard for report in reports])
    reports = sorted(reports, key=lambda report: sorted(map(pair_name, report.results)))
    results = [result for report in reports for result in report.results]
    checked = Counter(map(pair_name, results))
    if repeated := [name for name, times in checked.items() if times > 1]:
        raise LowercheckError(f"cannot merge results that overlap: {repeated[0]!r} is in more than one file")
    if len(reports) > 1:
        results.sort(key=lambda result: (result.model, result.target))
    left_out = dict.fromkeys(name for report in reports for name in report.not_checked)
    notes = dict.fromkeys(note for report in reports for note in report.notes)
    return Report(
        config=reports[0].config,
        command=reports[0].command,
        commit=next((report.commit for report in reports if report.commit), None),
        versions={name: version for report in reports for name, version in report.versions.items()},
        results=results,
        not_checked=[name for name in left_out if name not in checked],
        notes=[*notes, *_version_notes(reports)],
        comparison=reports[0].comparison if len(reports) == 1 else _merged_comparison(reports),
        fail_on="worse" if any(report.fail_on == "worse" for report in reports) else "failure",
    )


def _require_one(what: str, values: set[str]) -> None:
    if len(values) > 1:
        first, second, *_ = sorted(values)
        raise LowercheckError(f"cannot merge results of different {what}: {first!r} and {second!r}")


def _require_all_shards(maybe_shards: Sequence[Shard | None]) -> None:
    shards = [shard for shard in maybe_shards if shard]
    if not shards:
        return
    if len(shards) < len(maybe_shards):
        raise LowercheckError("cannot merge shards with the results of a run that was not split")
    if len({(shard.count, shard.plan) for shard in shards}) > 1:
        raise LowercheckError(
            "cannot merge shards of different runs: they differ in N or in the pairs to check"
        )
    count = shards[0].count
    given = Counter(shard.index for shard in shards)
    if repeated := [index for index, times in given.items() if times > 1]:
        raise LowercheckError(f"shard {repeated[0]}/{count} is given more than once")
    if absent := count - len(given):
        missing = (f"{index}/{count}" for index in range(1, count + 1) if index not in given)
        names = ", ".join(islice(missing, 10)) + (f" and {absent - 10:,} more" if absent > 10 else "")
        subject = f"shard {names} is" if absent == 1 else f"shards {names} are"
        raise LowercheckError(f"{subject} missing, so there is no verdict")


def _version_notes(reports: Sequence[Report]) -> list[str]:
    used: dict[str, set[str]] = {}
    for report in reports:
        for name, version in report.versions.items():
            used.setdefault(name, set()).add(version)
    return [
        f"the merged results were made with different versions of {name}: {', '.join(sorted(versions))}"
        for name, versions in used.items()
        if len(versions) > 1
    ]


def _merged_comparison(reports: Sequence[Report]) -> Comparison | None:
    """Unless every part was compared with the same base, the whole was not."""
    parts = [report.comparison for report in reports if report.comparison]
    if not parts:
        return None
    # A part with no pairs has nothing to compare, so it cannot spoil the comparison.
    needed = [report.comparison for report in reports if report.results]
    problems = sorted({part.problem for part in needed if part and part.problem})
    if None in needed:
        problems.append("some of the merged results were made without a base")
    if len({part.base for part in needed if part}) > 1:
        problems.append("the merged results were compared with different bases")
    first = next((part for part in needed if part), parts[0])
    # Every shard lists the dropped pairs.
    changes = {(change.model, change.target): change for part in parts for change in part.changes}
    return Comparison(
        base=first.base,
        source="lowered" if any(part and part.source == "lowered" for part in needed) else first.source,
        problem="; ".join(problems) or None,
        base_versions={name: version for part in parts for name, version in part.base_versions.items()},
        uncompared=sorted({name for part in parts for name in part.uncompared}),
        changes=[] if problems else [changes[key] for key in sorted(changes)],
    )
