"""One thing to tell the user, in a form that every format can lay out."""

import shlex
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lowercheck.report.links import at_line
from lowercheck.report.text import listed, named
from lowercheck.results import Located, Report

# An error fails its pair. The others do not: a known failure, a note, and an accepted leftover.
Level = Literal["error", "known", "note", "accepted"]
LEVELS: tuple[Level, ...] = ("error", "known", "note", "accepted")


class Detail(NamedTuple):
    label: str
    text: str


class Diagnostic(Struct, kw_only=True):
    """What, where, why and what to do."""

    level: Level
    model: str
    targets: list[str]
    title: str
    place: Located | None = None
    why: list[Detail] = []  # kept as long as the finding is
    details: list[Detail] = []  # dropped first when room is short
    excerpt: list[str] = []  # the next lines of a message whose first is under `why`
    logs: list[Detail] = []  # paths on the machine that ran, of no use in a pull request
    explainable: bool = False  # whether `lowercheck explain` can help
    new: bool = False  # not there at the base
    leftovers: list[int] = []  # the ids that it stands for, in its first target's result

    @property
    def subject(self) -> str:
        return f"{named(self.model)} on {listed(map(named, self.targets), 6)}"

    def command(self, config: str) -> str | None:
        """The command that looks for a fix, for a POSIX shell in the folder where `config` starts."""
        if not self.explainable:
            return None
        options = [*_option("--target", self.targets[0])] if len(self.targets) == 1 else []
        if config != Report().config:
            options += _option("--config", config)
        words = [*options, "--", self.model] if self.model.startswith("-") else [self.model, *options]
        return shlex.join(["lowercheck", "explain", *words])


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def library(place: Located) -> list[Detail]:
    if place.library_file is None:
        return []
    return [Detail("library", named(at_line(place.library_file, place.library_line)))]


def across_targets(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One diagnostic for what a model's targets have in common, the most serious first."""
    alike: dict[object, list[Diagnostic]] = {}
    seen: Counter[object] = Counter()
    for one in diagnostics:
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
