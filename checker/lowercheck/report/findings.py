"""The findings of a run: whose they are, which are new, and which several targets share."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import get_args

from msgspec.structs import asdict, replace

from lowercheck.policy.findings import findings_of
from lowercheck.policy.phrases import listed, named, pair_name
from lowercheck.results import Change, Detail, Finding, Level, Report, Result

LEVELS = get_args(Level)


class Diagnostic(Finding, kw_only=True):
    """A finding with the pairs that have it."""

    model: str
    targets: list[str]
    new: bool = False  # not there at the base
    script: str | None = None  # the command of a run that had no config

    @property
    def title(self) -> str:
        """What templates call the message."""
        return self.message

    @property
    def subject(self) -> str:
        return f"{named(self.model)} on {listed(map(named, self.targets), 6)}"

    def command(self, config: str) -> str | None:
        """The command that looks for a fix, for a POSIX shell in the folder where `config` starts."""
        if not self.explainable:
            return None
        options = [*_option("--target", self.targets[0])] if len(self.targets) == 1 else []
        if self.script:
            return shlex.join(["lowercheck", "explain", *_option("--command", self.script), *options])
        if config != Report().config:
            options += _option("--config", config)
        words = [*options, "--", self.model] if self.model.startswith("-") else [self.model, *options]
        return shlex.join(["lowercheck", "explain", *words])


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def findings_by_pair(report: Report) -> list[list[Diagnostic]]:
    """In the order of the report's results."""
    changes = {pair_name(change): change for change in report.comparison.changes} if report.comparison else {}
    return [list(_pair_findings(one, changes.get(pair_name(one)), report.command)) for one in report.results]


def _pair_findings(result: Result, change: Change | None, script: str | None) -> Iterator[Diagnostic]:
    calls = {(one.op, one.module, one.method) for one in change.new_leftovers} if change else set()
    new_ids = {one.id for one in result.leftovers if (one.op, one.module, one.method) in calls}
    for finding in findings_of(result):
        new = change is not None and (
            not new_ids.isdisjoint(finding.leftovers)
            or finding.kind in change.new_findings
            or (finding.level == "error" and change.base_status == "pass")
        )
        yield Diagnostic(
            **asdict(finding), model=result.model, targets=[result.target], new=new, script=script
        )


def report_findings(report: Report) -> list[Diagnostic]:
    """One diagnostic for what a model's targets have in common, the most serious first."""
    alike: dict[object, list[Diagnostic]] = {}
    seen: Counter[object] = Counter()
    for one in chain.from_iterable(findings_by_pair(report)):
        line = one.place and (one.place.file, one.place.line)
        key = (one.model, one.level, one.new, one.title, line, *one.excerpt)
        seen[key, one.targets[0]] += 1  # two findings of one target stay two
        alike.setdefault((key, seen[key, one.targets[0]]), []).append(one)
    merged = [
        replace(
            group[0],
            targets=[one.targets[0] for one in group],
            why=_merged([(one.targets[0], one.why) for one in group]),
            details=_merged([(one.targets[0], one.details) for one in group]),
            logs=_merged([(one.targets[0], one.logs) for one in group]),
        )
        for group in alike.values()
    ]
    return sorted(merged, key=lambda one: (LEVELS.index(one.level), not one.new))


def _merged(by_target: list[tuple[str, list[Detail]]]) -> list[Detail]:
    """Each detail once. One that not all targets share names those that do."""
    sharers: dict[str, dict[str, list[str]]] = {}
    for target, details in by_target:
        for label, text in dict.fromkeys(details):
            sharers.setdefault(label, {}).setdefault(text, []).append(named(target))
    return [
        Detail(label, text if len(targets) == len(by_target) else f"on {listed(targets, 6)}: {text}")
        for label, texts in sharers.items()
        for text, targets in texts.items()
    ]
