"""Getting facts from a team's command. It runs once, and leaves a fork behind at each program."""

import threading
import time
from dataclasses import dataclass, field
from functools import partial

from lowercheck.cache.environment import overridden_variables
from lowercheck.config.plan import Pair
from lowercheck.jobs import Built, Check, Emitted, Facts, Finished, Layer, Resume, Run, Trail, Warm
from lowercheck.policy.programs import name_programs, pair_of
from lowercheck.results import Numerics, Result
from lowercheck.run.pool import can_fork
from lowercheck.run.process import Died, Worker
from lowercheck.run.rewrites import add_rewrites
from lowercheck.run.schedule import Job
from lowercheck.run.session import Session, ran_short

_QUOTED_LINES = 3


@dataclass
class _Command:
    pair: Pair
    worker: Worker | None = None
    layers: list[Layer] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # of its programs, and then of its failure
    holders: list[Worker] = field(default_factory=list)  # for each program, the process that has it
    repeatable: bool = False
    waiting: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


def jobs(session: Session, pairs: list[Pair]) -> list[Job]:
    """One at a time and in order, since they may write the same files."""
    return [Job(partial(_run, session, pairs))] if pairs else []


def _run(session: Session, pairs: list[Pair]) -> list[Job]:
    command = _Command(pairs[0])
    session.started(command.pair)
    _watch(session, command, warm=session.forking)
    name_programs(command.pair.model, command.results)
    command.waiting = len(command.holders) + 1
    checks = [Job(partial(_check, session, command, index), cost=1) for index in range(len(command.holders))]
    while checks and not can_fork():  # they are all in one process
        checks.pop(0).run()
    _count_down(session, command)
    return [*checks, *jobs(session, pairs[1:])]


def _watch(session: Session, command: _Command, *, warm: bool) -> None:
    pair, pool, trail = command.pair, session.pool, Trail("command")
    try:
        worker, command.layers = pool.fork(Warm(backends=[], sources=[])) if warm else pool.fresh()
        command.worker = worker
        worker.send(Run(pair=pair, extras=session.extras, variables=overridden_variables()))
        deadline = time.monotonic() + pair.timeout
        while isinstance(message := worker.receive(deadline, trail), Emitted):
            holder = worker.fork() if can_fork() else worker
            worker.send(Resume(keep=holder is worker))
            command.holders.append(holder)
            command.results.append(message.result)
            trail = Trail(trail.place.stage)
    except Died as death:
        # Its forks have gone with it, so nothing is known of the programs that they held.
        result = trail.facts.result
        result.error, result.passes = session.crash(death, trail.place, pair, command.worker), trail.runs
        command.results, command.holders = [result], []
        return
    assert isinstance(message, Finished), message
    if message.needs_new_interpreter:
        worker.end()
        _watch(session, command, warm=False)
        return
    for result, file, findings in zip(command.results, message.files, message.findings, strict=True):
        assert result.program
        result.program.file = file
        result.findings += findings
    if failure := message.failure:
        command.results.append(failure)
        if failure.error and message.quotes_log:
            last = [line for line in worker.output().splitlines() if line.strip()][-_QUOTED_LINES:]
            failure.error.message = "\n".join([failure.error.message, *(line[:300] for line in last)])
    command.repeatable = message.repeatable
    _add_layer(session, command, message.layer)


def _check(session: Session, command: _Command, index: int) -> list[Job]:
    result, holder = command.results[index], command.holders[index]
    pair, trail = pair_of(command.pair, result.target), Trail("numerics", result)
    try:
        facts = holder.ask(Check(index, pair), Facts, session.time_limit(pair), trail)
    except Died as death:
        facts = session.salvage(trail, death, pair, holder)
    finally:
        if holder is not command.worker:
            holder.end()
    result.numerics, result.error = facts.result.numerics, facts.result.error
    session.keep_log(result, command.worker, holder)
    if not facts.repeatable:
        command.repeatable = False
    _add_layer(session, command, facts.layer)
    _count_down(session, command)
    return []


def _add_layer(session: Session, command: _Command, layer: Layer) -> None:
    session.touch(*command.layers, layer)
    command.layers.append(session.cache.mark_changed(layer) if session.cache else layer)


def _count_down(session: Session, command: _Command) -> None:
    """The last of the command's jobs to end hands in its results."""
    with command.lock:
        command.waiting -= 1
        if command.waiting:
            return
    results = command.results
    for result in results:
        add_rewrites(result, result.passes)
    for failure in results[len(command.holders) :]:
        failure.numerics = Numerics(reason="the command did not finish")
        session.keep_log(failure, command.worker)
    if command.worker:
        command.worker.end()
    if session.cache and command.repeatable and not any(ran_short(one, Built()) for one in results):
        session.cache.remember(command.pair, Built(), command.layers, None, *results)
    session.finished(command.pair, *results)
