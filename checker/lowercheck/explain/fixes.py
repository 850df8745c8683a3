"""Looking for fixes: lower with each remedy that fits, and build on those that change something."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lowercheck.backends.remedy import Offer
from lowercheck.config.plan import Pair
from lowercheck.errors import ConfigError
from lowercheck.explain import outcome
from lowercheck.explain.paste import ConfigText, Paste, merged
from lowercheck.explain.remedies import remedies
from lowercheck.results import Edit, Result

MOST_FIXES = 2
_LEAST_SECONDS = 1.0


class Attempt(Struct, kw_only=True):
    """Remedies that were lowered together. Without an objection, they are a fix."""

    remedies: list[str]
    objection: str | None = None
    effect: str = ""
    costs: list[str] = []
    remaining: list[str] = []  # why the pair would still fail
    paste: Paste | None = None
    edits: list[Edit] = []  # to make in the model's code
    changes_numbers: bool = False
    result: Result | None = None


class Fixes(Struct, kw_only=True):
    offered: list[Attempt] = []  # the best first
    rejected: list[Attempt] = []
    untried: list[list[str]] = []  # for lack of time


class _Trial(Struct):
    offers: tuple[Offer, ...]
    pair: Pair
    paste: Paste | None
    result: Result


class _Price(NamedTuple):
    """What remedies ask of the user, the dearest first."""

    other_hardware: bool
    other_numbers: bool
    remedies: int

    @property
    def is_compromise(self) -> bool:
        return self.other_hardware or self.other_numbers


def find_fixes(
    config: ConfigText,
    pair: Pair,
    result: Result,
    lower: Callable[[Sequence[tuple[str, Pair]]], list[Result]],
    *,
    seconds: float,
    at_once: int,
) -> Fixes:
    """`lower` takes pairs with a name for each trial, and returns their judged results."""
    deadline = time.monotonic() + seconds
    start = _Trial((), pair, None, result)
    fixes, trials, promising = Fixes(), list[_Trial](), [start]
    taken: set[frozenset[str]] = set()
    refused: set[str] = set()

    while waiting := list(_next_trials(start, promising, taken, refused)):
        left = deadline - time.monotonic()
        if left < _LEAST_SECONDS:
            fixes.untried += [_titles(offers) for _, offers in waiting]
            break
        batch = []
        for parent, offers in waiting[:at_once]:
            taken.add(frozenset(_titles(offers)))
            try:
                paste, edited = _applied(config, pair, offers)
            except ConfigError as error:
                fixes.rejected.append(Attempt(remedies=_titles(offers), objection=str(error)))
            else:
                batch.append((parent, _Trial(offers, edited, paste, result)))
        limit = min(pair.timeout, left)
        lowered = lower([(" + ".join(_titles(t.offers)), replace(t.pair, timeout=limit)) for _, t in batch])
        for (parent, trial), facts in zip(batch, lowered, strict=True):
            trial.result = facts
            if trial.result.error and trial.result.error.type == "Timeout" and limit < pair.timeout:
                fixes.untried.append(_titles(trial.offers))
                continue
            trials.append(trial)
            if outcome.is_inapplicable(trial.result):
                refused.add(trial.offers[-1].title)
            if _is_progress(parent, trial):
                promising.append(trial)
    _sort_out(fixes, start, trials)
    return fixes


def _applied(config: ConfigText, pair: Pair, offers: Sequence[Offer]) -> tuple[Paste | None, Pair]:
    settings = functools.reduce(merged, (offer.settings for offer in offers))
    paste, pair = config.with_settings(pair, settings) if settings else (None, pair)
    export = replace(pair.pipeline.export, edits=tuple(_edits(offers)))
    return paste, replace(pair, pipeline=replace(pair.pipeline, export=export))


def _edits(offers: Sequence[Offer]) -> list[Edit]:
    return [offer.edit for offer in offers if offer.edit]


def _next_trials(
    start: _Trial, promising: list[_Trial], taken: set[frozenset[str]], refused: set[str]
) -> Iterator[tuple[_Trial, tuple[Offer, ...]]]:
    """One more remedy on top of each promising trial, the best trial first."""
    complete = [trial for trial in promising if _is_fix(start, trial) and not any(_problems(trial))]
    seen = set(taken)
    for parent in sorted(promising, key=_rank):
        for remedy in remedies(parent.pair) if any(_problems(parent)) else ():
            for offer in remedy(parent.pair, parent.result):
                offers = (*parent.offers, offer)
                titles = frozenset(_titles(offers))
                # Beside a complete fix, only one that asks less of the user is of interest.
                needless = any(_asks_more(offers, trial.offers) for trial in complete)
                if titles not in seen and len(titles) == len(offers) and not needless:
                    seen.add(titles)
                    if offer.title not in refused:
                        yield parent, offers


def _is_progress(parent: _Trial, trial: _Trial) -> bool:
    """It need not be a fix yet: one crash may hide another, and one leftover may turn into another."""
    old, new = _problems(parent), _problems(trial)
    if outcome.symptoms(parent.result) == outcome.symptoms(trial.result):
        return new < old
    if crash := trial.result.error:
        return (
            old.crash and crash.stage not in ("load", "export") and not outcome.is_inapplicable(trial.result)
        )
    return old.crash or new.faults <= old.faults


def _sort_out(fixes: Fixes, start: _Trial, trials: list[_Trial]) -> None:
    good = sorted((trial for trial in trials if _is_fix(start, trial)), key=_rank)
    room = {False: MOST_FIXES, True: 1}  # on the user's hardware, and on other
    for trial in good:
        attempt, other_hardware = _attempt(start, trial), _price(trial.offers).other_hardware
        if rival := next((other for other in good if _outdoes(other, trial)), None):
            attempt.objection = f"{' + '.join(_titles(rival.offers))} does as well or better"
        elif room[other_hardware]:
            room[other_hardware] -= 1
        else:
            attempt.objection = f"it helps less: {attempt.effect}"
        (fixes.rejected if attempt.objection else fixes.offered).append(attempt)
    for trial in trials:
        if objection := outcome.objection(start.pair, start.result, trial.result):
            fixes.rejected.append(Attempt(remedies=_titles(trial.offers), objection=objection))


def _outdoes(one: _Trial, other: _Trial) -> bool:
    """It asks for a part of the same, or spares the user other hardware or numbers, and leaves no more."""
    cheaper = set(_titles(one.offers)) < set(_titles(other.offers))
    spares = _price(other.offers).is_compromise and not _price(one.offers).is_compromise
    return (cheaper or spares) and _problems(one) <= _problems(other)


def _attempt(start: _Trial, trial: _Trial) -> Attempt:
    edits = _edits(trial.offers)
    costs = [*(offer.cost for offer in trial.offers), outcome.edited_numbers(edits, trial.result)]
    return Attempt(
        remedies=_titles(trial.offers),
        effect=", ".join(outcome.effect(start.pair, start.result, trial.result)),
        costs=[*filter(None, costs), *outcome.new_kernels(start.result, trial.result)],
        remaining=outcome.why_it_still_fails(trial.result),
        paste=trial.paste,
        edits=edits,
        changes_numbers=outcome.changes_numbers(edits, trial.result),
        result=replace(trial.result, passes=[], candidate_edits=[]),
    )


def _is_fix(start: _Trial, trial: _Trial) -> bool:
    return outcome.objection(start.pair, start.result, trial.result) is None


def _problems(trial: _Trial) -> outcome.Problems:
    return outcome.problems(trial.pair, trial.result)


def _price(offers: Sequence[Offer]) -> _Price:
    other_numbers = not all(edit.is_exact for edit in _edits(offers))
    return _Price(any(offer.other_hardware for offer in offers), other_numbers, len(offers))


def _asks_more(offers: Sequence[Offer], than: Sequence[Offer]) -> bool:
    """Other numbers on the same hardware, or the same numbers on other hardware, is the user's choice."""
    price, other = _price(offers), _price(than)
    return price > other and (price.other_numbers or not other.other_numbers)


def _rank(trial: _Trial) -> tuple[bool, outcome.Problems, bool, int, int]:
    other_hardware, other_numbers, count = _price(trial.offers)
    return other_hardware, _problems(trial), other_numbers, count, trial.result.partitions or 0


def _titles(offers: Sequence[Offer]) -> list[str]:
    return [offer.title for offer in offers]
