"""Getting facts from workers: each model is built once, and each of its pairs is lowered in a fork."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import msgspec

from lowercheck.backends import BACKENDS
from lowercheck.cache.dependencies import UNKNOWABLE
from lowercheck.cache.digests import digest
from lowercheck.cache.entries import Cache
from lowercheck.cache.store import Store
from lowercheck.config.plan import Pair
from lowercheck.jobs import Build, Built, Check, Entered, Extras, Facts, Layer, Lower, Project, Ran, Warm
from lowercheck.results import Crash, Numerics, Result
from lowercheck.run import deaths
from lowercheck.run.capacity import WORKER_BYTES, cores, free_memory
from lowercheck.run.pool import Pool, can_fork
from lowercheck.run.process import Died, Worker
from lowercheck.run.rewrites import add_rewrites
from lowercheck.run.schedule import Job, Schedule

_COPIES_OF_WEIGHTS = 8  # that a lowering holds at its peak
_MODEL_BYTES = 100 * 2**20  # the pages that a build writes to, besides the weights
_SPARE_BYTES = 64 * 2**20


@dataclass
class _Model:
    worker: Worker
    built: Built
    libraries: list[Layer]
    waiting: int  # pairs that have not finished
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class Lowerings:
    project: Project
    pool: Pool
    store: Store
    cache: Cache | None
    extras: Extras
    started: Callable[[Pair], None]
    finished: Callable[..., None]  # takes a pair and its results
    forking: bool = True
    touched: Layer = field(default_factory=dict)

    def run(self, pairs: list[Pair], jobs: int | None, commands: list[Job]) -> None:
        self.forking = self.forking and can_fork()
        self.pool.forget_shared()
        groups: dict[str, list[Pair]] = {}
        for index, pair in enumerate(pairs):
            key = repr((pair.model, _build_command(pair), pair.timeout)) if self.forking else str(index)
            groups.setdefault(key, []).append(pair)
        builds = [Job(partial(self._build, group)) for group in groups.values()]
        most = jobs or cores()
        Schedule(commands + builds).run(most if commands else min(most, len(pairs)), self._abort)

    def _abort(self) -> None:
        self.finished = lambda *_: None  # the deaths that follow are not the models' doing
        self.pool.kill()

    def _build(self, pairs: list[Pair], *, warm: bool = True) -> list[Job]:
        worker, libraries, place = None, list[Layer](), Entered("load")
        try:
            warm &= self.forking
            worker, libraries = self.pool.fork(self._warming(pairs)) if warm else self.pool.fresh()
            worker.send(_build_command(pairs[0]))
            deadline = time.monotonic() + pairs[0].timeout
            while isinstance(built := worker.receive(deadline), Entered):
                place = built
            assert isinstance(built, Built), built
        except Died as death:
            built = Built(crash=self.crash(death, place, pairs[0], worker), repeatable=False)
        if built.needs_new_interpreter and worker:
            worker.end()
            return self._build(pairs, warm=False)
        libraries = [*libraries, built.libraries]
        self.touch(*libraries, built.own)
        if self.cache:
            built.own = self.cache.mark_changed(built.own)
        left = []
        for pair in pairs:
            if built.crash:
                result = Result(
                    model=pair.model, target=pair.target, error=msgspec.structs.replace(built.crash)
                )
                result.numerics = Numerics(reason="the model did not lower")
                self.keep_log(result, *([worker] if worker else []))
                if self.cache and built.repeatable and not ran_short(result, built):
                    self.cache.remember(pair, built, [built.own, *libraries], None, result)
                self.finished(pair, result)
            elif self.cache and (known := self.cache.same_program(pair, built)):
                self.finished(pair, known)
            else:
                left.append(pair)
        if not worker:
            return []
        if not left:
            worker.end()
        # A fork has none of the model's threads, and would wait for them for ever.
        forking = self.forking and built.forkable
        left, later = (left, []) if forking else (left[:1], left[1:])
        model = _Model(worker, built, libraries, len(left))
        memory = WORKER_BYTES + _COPIES_OF_WEIGHTS * built.weight_bytes
        held = (_MODEL_BYTES + built.weight_bytes) // max(1, len(left))
        jobs = [Job(partial(self._lower, model, pair), _cost(pair, built), memory, held) for pair in left]
        jobs += [Job(partial(self._build, [pair]), _cost(pair, built), memory) for pair in later]
        # Without forks a waiting model is a whole interpreter, so none waits.
        return jobs if self.forking or not jobs else jobs[0].run()

    def _warming(self, pairs: list[Pair]) -> Warm:
        likely = [pair for pair in pairs if not self.cache or self.cache.needs_lowering(pair)]
        backends = {partitioner.backend for pair in likely for partitioner in pair.pipeline.partitioners}
        return Warm(backends=sorted(backends), sources=[pairs[0].source])

    def _lower(self, model: _Model, pair: Pair) -> list[Job]:
        self.started(pair)
        facts = Facts(result=Result(model=pair.model, target=pair.target), final=False, repeatable=False)
        worker = model.worker
        try:
            if model.waiting > 1:  # the last pair can have the model's own process
                worker = model.worker.fork()
            facts = self.follow(worker, Lower(pair=pair, extras=self.extras), facts)
        except Died as death:
            self._died(facts, death, Entered("lower"), pair, worker)
        finally:
            with model.lock:
                model.waiting -= 1
                if worker is not model.worker:
                    worker.end()
                if not model.waiting:
                    model.worker.end()
        self.touch(facts.layer)
        self.keep_log(facts.result, model.worker, worker)
        if self.cache and facts.repeatable and not ran_short(facts.result, model.built):
            layers = [model.built.own, *model.libraries, self.cache.mark_changed(facts.layer)]
            outlines = facts.outlines if facts.final else None  # a worker that died may have run more
            self.cache.remember(pair, model.built, layers, outlines, facts.result)
        self.finished(pair, facts.result)
        return []

    def follow(self, worker: Worker, job: Lower | Check, facts: Facts) -> Facts:
        """The job's final facts, or else what is known when the worker dies. `facts` are those so far."""
        pair, place, runs = job.pair, Entered("lower"), list(facts.result.passes)
        allowance = self.extras.reproducer.seconds if self.extras.reproducer else 0
        deadline = time.monotonic() + pair.timeout + allowance
        worker.send(job)
        try:
            while not facts.final:
                message = worker.receive(deadline)
                if isinstance(message, Entered):
                    place = message
                elif isinstance(message, Ran):
                    runs.append(message.run)
                else:
                    assert isinstance(message, Facts), message
                    facts = message
        except Died as death:
            self._died(facts, death, place, pair, worker)
        add_rewrites(facts.result, runs)
        return facts

    def _died(self, facts: Facts, death: Died, place: Entered, pair: Pair, worker: Worker) -> None:
        lowered = facts.result.pte_sha256 is not None
        facts.repeatable &= lowered and deaths.is_repeatable(death, _log(worker))
        if not lowered:
            facts.result.error = facts.result.error or self.crash(death, place, pair, worker)
            facts.result.numerics = Numerics(reason="the model did not lower")
        elif death.kind in deaths.FROM_OUTSIDE:  # the check may have been about to find wrong numbers
            facts.result.error = self.crash(death, Entered("emit"), pair, worker)
            deaths.fail_check(facts.result.numerics, death, "")
        else:
            deaths.fail_check(facts.result.numerics, _advised(death, pair), _log(worker))

    def touch(self, *layers: Layer) -> None:
        for layer in layers:
            for key, value in layer.items():
                self.touched.setdefault(key, value)

    def keep_log(self, result: Result, *workers: Worker) -> None:
        for part in (each for each in (result.error, result.program) if each):
            text = "".join(worker.output() for worker in dict.fromkeys(workers)).encode()
            name = f"logs/{digest(text)}.log"
            part.log = name if self.store.write_bytes(name, text) else None

    def crash(self, death: Died, place: Entered, pair: Pair, worker: Worker | None) -> Crash:
        crash = deaths.crash(_advised(death, pair), place, _log(worker), self.project)
        if crash.file:
            self.touch({f"file:{crash.file}": UNKNOWABLE})  # all that it is known to have read
        return crash


def _log(worker: Worker | None) -> str:
    return worker.output() if worker else ""


def _advised(death: Died, pair: Pair) -> Died:
    advice = f" of {pair.timeout:g} s; `timeout:` in the config changes it"
    return Died(death.kind, f"{death}{advice}") if death.kind == "Timeout" else death


def ran_short(result: Result, built: Built) -> bool:
    """Whether a lack of time, memory or disk may be why the pair, or its numeric check, did not finish."""
    if any(fault.kind in ("timeout", "unfinished") for fault in result.numerics.faults):
        return True
    if not result.error and result.numerics.status == "match":
        return False
    # A native tool reports these in words of its own, so the machine itself is asked.
    free = min(shutil.disk_usage(tempfile.gettempdir()).free, free_memory())
    return free < _SPARE_BYTES + _COPIES_OF_WEIGHTS * built.weight_bytes


def _build_command(pair: Pair) -> Build:
    # A saved program may hold custom operators, which must exist before it loads.
    setup = pair.pipeline.setup if (pair.source.file or "").endswith(".pt2") else ()
    return Build(
        source=pair.source, export=pair.pipeline.export, setup=setup, numerics=pair.pipeline.numerics
    )


def _cost(pair: Pair, built: Built) -> float:
    """Seconds, roughly. It only orders the jobs."""
    passes = len(built.lines) * 0.015 * (2 if pair.pipeline.quantize else 1)
    pace = BACKENDS[pair.pipeline.partitioners[0].backend].pace
    numbers = built.multiplications / pace if pair.pipeline.numerics else 0
    return passes + numbers + built.weight_bytes / 1e8
