"""Getting facts from a team's command. It runs once, and leaves a fork behind at each program."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from lowercheck.cache.environment import overridden_variables
from lowercheck.config.plan import Pair
from lowercheck.jobs import Built, Check, Emitted, Entered, Facts, Finished, Layer, Ran, Resume, Run, Warm
from lowercheck.policy.programs import name_programs, pair_of
from lowercheck.results import Numerics, PassRun, Result
from lowercheck.run.lowerings import Lowerings, ran_short
from lowercheck.run.pool import can_fork
from lowercheck.run.process import Died, Worker
from lowercheck.run.rewrites import add_rewrites
from lowercheck.run.schedule import Job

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


class Commands:
    def __init__(self, lowerings: Lowerings) -> None:
        self._shared, self._lock = lowerings, threading.Lock()

    def jobs(self, pairs: list[Pair]) -> list[Job]:
        """One at a time and in order, since they may write the same files."""
        return [Job(partial(self._run, pairs))] if pairs else []

    def _run(self, pairs: list[Pair]) -> list[Job]:
        command = _Command(pairs[0])
        self._shared.started(command.pair)
        self._watch(command, warm=self._shared.forking)
        name_programs(command.pair.model, command.results)
        command.waiting = len(command.holders) + 1
        checks: list[Callable[[], list[Job]]] = [
            partial(self._check, command, index) for index in range(len(command.holders))
        ]
        while checks and not can_fork():  # they are all in one process
            checks.pop(0)()
        return [*self._done(command), *(Job(check, cost=1) for check in checks), *self.jobs(pairs[1:])]

    def _watch(self, command: _Command, *, warm: bool) -> None:
        shared, pair = self._shared, command.pair
        unfinished, place, runs = Result(model="", target=""), Entered("command"), list[PassRun]()
        try:
            worker, command.layers = (
                shared.pool.fork(Warm(backends=[], sources=[])) if warm else shared.pool.fresh()
            )
            command.worker = worker
            worker.send(Run(pair=pair, extras=shared.extras, variables=overridden_variables()))
            deadline = time.monotonic() + pair.timeout
            while not isinstance(message := worker.receive(deadline), Finished):
                match message:
                    case Entered():
                        place = message
                    case Ran(run):
                        runs.append(run)
                    case Facts():
                        unfinished = message.result
                    case Emitted(result):
                        holder = worker.fork() if can_fork() else worker
                        worker.send(Resume(keep=holder is worker))
                        command.holders.append(holder)
                        command.results.append(result)
                        unfinished, runs = Result(model="", target=""), []
        except Died as death:
            # Its forks have gone with it, so nothing is known of the programs that they held.
            unfinished.error, unfinished.passes = shared.crash(death, place, pair, command.worker), runs
            command.results, command.holders = [unfinished], []
            return
        if message.needs_new_interpreter:
            worker.end()
            self._watch(command, warm=False)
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
        self._note(command, message.layer)

    def _check(self, command: _Command, index: int) -> list[Job]:
        result, holder = command.results[index], command.holders[index]
        pair = pair_of(command.pair, result.target)
        try:
            facts = self._shared.follow(
                holder, Check(index, pair), Facts(result=result, final=False, repeatable=False)
            )
        finally:
            if holder is not command.worker:
                holder.end()
        result.numerics, result.error = facts.result.numerics, facts.result.error
        self._shared.keep_log(result, *filter(None, [command.worker, holder]))
        if not facts.repeatable:
            command.repeatable = False
        self._note(command, facts.layer)
        return self._done(command)

    def _note(self, command: _Command, layer: Layer) -> None:
        cache = self._shared.cache
        self._shared.touch(*command.layers, layer)
        command.layers.append(cache.mark_changed(layer) if cache else layer)

    def _done(self, command: _Command) -> list[Job]:
        with self._lock:
            command.waiting -= 1
            if command.waiting:
                return []
        shared, results = self._shared, command.results
        for result in results:
            add_rewrites(result, result.passes)
        for failure in results[len(command.holders) :]:
            failure.numerics = Numerics(reason="the command did not finish")
            shared.keep_log(failure, *([command.worker] if command.worker else []))
        if command.worker:
            command.worker.end()
        if shared.cache and command.repeatable and not any(ran_short(one, Built()) for one in results):
            shared.cache.remember(command.pair, Built(), command.layers, None, *results)
        shared.finished(command.pair, *results)
        return []
