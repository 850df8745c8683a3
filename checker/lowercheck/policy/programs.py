"""A command's pairs, which are known only once it has run: their names, and which was which before."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from lowercheck.backends import BACKENDS
from lowercheck.config.names import folded, unknown
from lowercheck.config.plan import UNNAMED, Pair, Partitioner, Plan, covers
from lowercheck.errors import LowercheckError
from lowercheck.policy.baseline import Baseline
from lowercheck.results import Finding, Program, Result

Files = Mapping[str, str | None]  # by target


def name_programs(model: str, results: Sequence[Result]) -> None:
    """By their backends. Programs that share those add their file's name, or else their number."""
    programs = [result.program or Program() for result in results]
    plain = [
        "+".join(program.backends) or (UNNAMED if result.error else "portable")
        for result, program in zip(results, programs, strict=True)
    ]
    names = plain
    for depth in (1, 2):
        counts = Counter(name.lower() for name in names)
        names = [
            f"{start}-{_label(program.file, depth)}" if program.file and counts[name.lower()] > 1 else name
            for start, name, program in zip(plain, names, programs, strict=True)
        ]
    siblings: dict[str, str | None] = {}
    for name, result, program in zip(names, results, programs, strict=True):
        taken = {each.lower() for each in siblings}
        numbered = (f"{name}-{number}" if number > 1 else name for number in range(1, len(names) + 1))
        result.model, result.target = model, next(each for each in numbered if each.lower() not in taken)
        siblings[result.target] = program.file
        result.program, program.siblings = program, siblings


def _label(file: str, depth: int) -> str:
    parts = PurePosixPath(file).with_suffix("").parts[-depth:]
    return re.sub(r"\W+", "-", "-".join(parts))[-40:].strip("-") or "file"


def pair_of(command: Pair, target: str, backends: Sequence[str] = ()) -> Pair:
    """One of its programs, with the settings that `per_target` has for it."""
    key = max((key for key in command.per_program if covers(key, target)), key=len, default=None)
    pair = command.per_program[key] if key else command
    partitioners = tuple(Partitioner(backend=name) for name in backends if name in BACKENDS)
    pipeline = replace(pair.pipeline, partitioners=partitioners)
    return replace(pair, target=target, pipeline=pipeline, per_program={})


def with_programs(plan: Plan, facts: Sequence[Result]) -> Plan:
    """A pair for each program. A command that did not finish also keeps its own, which stands for any."""
    pairs: dict[str, Pair] = {}
    for pair in plan.pairs:
        own = [(fact, fact.program) for fact in facts if fact.program and fact.model == pair.model]
        made = [pair_of(pair, target) for _, program in own[:1] for target in program.siblings]
        made += [pair_of(pair, fact.target, program.backends) for fact, program in own]
        is_open = not own or any(fact.error for fact, _ in own)
        pairs |= {each.name: each for each in [pair] * is_open + made}
    return replace(plan, pairs=tuple(pairs.values()))


def with_targets(facts: Sequence[Result], targets: Sequence[str]) -> list[Result]:
    """What `--target` leaves of commands' programs. A command's failure always stays."""
    found = {
        target: [one for one in facts if covers(folded(target), folded(one.target))] for target in targets
    }
    if any(one.program for one in facts) and not any(one.program and one.error for one in facts):
        for target, named in found.items():
            if not named:
                raise LowercheckError(unknown("target", target, dict.fromkeys(one.target for one in facts)))
    wanted = {id(one) for named in found.values() for one in named}
    return [one for one in facts if not (targets and one.program) or one.error or id(one) in wanted]


def absent_programs(plan: Plan, fact: Result) -> Iterator[Finding]:
    """A budget for a program that is no longer emitted must not pass unnoticed."""
    if not fact.program or fact.error or UNNAMED in fact.program.siblings:
        return
    emitted = list(fact.program.siblings)
    for key in (key for pair in plan.pairs if pair.model == fact.model for key in pair.per_program):
        if not any(covers(key, target) for target in emitted):
            message = f"`per_target` names `{key}`, but the command emitted `{'`, `'.join(emitted)}`"
            yield Finding(level="error", kind="program", message=message, brief={"program missing": 0})


def counterparts(old: Files, new: Files) -> dict[str, str]:
    """The new target of each old program that is still there."""
    found: dict[str, str] = {}
    rules: tuple[Callable[[str, str], bool], ...] = (
        lambda before, now: before == now and old[before] == new[now],
        lambda before, now: old[before] is not None and old[before] == new[now],
        lambda before, now: before == now,
        lambda before, now: covers(before, now) or covers(now, before),
        lambda before, now: len(old) - len(found) == 1 == len(new) - len(found),
    )
    for matches in rules:
        for before in [each for each in old if each not in found]:
            free = (now for now in new if now not in found.values())
            if (now := next((now for now in free if matches(before, now)), None)) is not None:
                found[before] = now
    return found


def with_current_names(baseline: Baseline, facts: Sequence[Result]) -> Baseline:
    renamed = {}
    for model, program in {fact.model: fact.program for fact in facts if fact.program}.items():
        if not any(fact.error for fact in facts if fact.model == model):
            recorded = {
                name.partition("/")[2]: record.file
                for name, record in baseline.pairs.items()
                if name.startswith(f"{model}/")
            }
            for before, now in counterparts(recorded, program.siblings).items():
                renamed[f"{model}/{before}"] = f"{model}/{now}"
    kept = {name: record for name, record in baseline.pairs.items() if name not in renamed}
    return replace(baseline, pairs=kept | {now: baseline.pairs[before] for before, now in renamed.items()})
