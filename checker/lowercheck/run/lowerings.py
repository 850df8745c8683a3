"""Getting facts from workers: each model is built once, and each of its pairs is lowered in a fork."""

import threading
from dataclasses import dataclass, field
from functools import partial

import msgspec

from lowercheck.backends import BACKENDS
from lowercheck.config.plan import Pair
from lowercheck.jobs import NOT_LOWERED, Build, Built, Facts, Layer, Lower, Trail, Warm
from lowercheck.results import Numerics, Result
from lowercheck.run.capacity import COPIES_OF_WEIGHTS, WORKER_BYTES
from lowercheck.run.process import Died, Worker
from lowercheck.run.rewrites import add_rewrites
from lowercheck.run.schedule import Job
from lowercheck.run.session import Session, ran_short

_MODEL_BYTES = 100 * 2**20  # the pages that a build writes to, besides the weights


@dataclass
class _Model:
    worker: Worker
    built: Built
    libraries: list[Layer]
    waiting: int = 1  # pairs that have not finished
    lock: threading.Lock = field(default_factory=threading.Lock)


def jobs(session: Session, pairs: list[Pair]) -> list[Job]:
    groups: dict[str, list[Pair]] = {}
    for index, pair in enumerate(pairs):
        key = repr((pair.model, _build_command(pair), pair.timeout)) if session.forking else str(index)
        groups.setdefault(key, []).append(pair)
    return [Job(partial(_build, session, group, warm=session.forking)) for group in groups.values()]


def _build(session: Session, pairs: list[Pair], *, warm: bool) -> list[Job]:
    first, cache = pairs[0], session.cache
    worker, libraries, trail = None, list[Layer](), Trail("load")
    try:
        worker, libraries = session.pool.fork(_warming(session, pairs)) if warm else session.pool.fresh()
        built = worker.ask(_build_command(first), Built, first.timeout, trail)
    except Died as death:
        built = Built(crash=session.crash(death, trail.place, first, worker), repeatable=False)
    if built.needs_new_interpreter and worker:
        worker.end()
        return _build(session, pairs, warm=False)
    libraries = [*libraries, built.libraries]
    session.touch(*libraries, built.own)
    if cache:
        built.own = cache.mark_changed(built.own)
    left = []
    for pair in pairs:
        if built.crash:
            result = Result(model=pair.model, target=pair.target, error=msgspec.structs.replace(built.crash))
            result.numerics = Numerics(reason=NOT_LOWERED)
            session.keep_log(result, worker)
            if cache and built.repeatable and not ran_short(result, built):
                cache.remember(pair, built, [built.own, *libraries], None, result)
            session.finished(pair, result)
        elif cache and (known := cache.same_program(pair, built)):
            session.finished(pair, known)
        else:
            left.append(pair)
    if worker and left:
        return _lowerings(session, _Model(worker, built, libraries), left)
    if worker:
        worker.end()
    return []


def _warming(session: Session, pairs: list[Pair]) -> Warm:
    likely = [pair for pair in pairs if not session.cache or session.cache.needs_lowering(pair)]
    backends = {partitioner.backend for pair in likely for partitioner in pair.pipeline.partitioners}
    return Warm(backends=sorted(backends), sources=[pairs[0].source])


def _lowerings(session: Session, model: _Model, pairs: list[Pair]) -> list[Job]:
    if not session.forking:  # a waiting model would be a whole interpreter, so none waits
        return _lower(session, model, *pairs)
    built = model.built
    # A fork has none of the model's threads, and would wait for them for ever.
    now, later = (pairs, []) if built.forkable else (pairs[:1], pairs[1:])
    model.waiting = len(now)
    memory = WORKER_BYTES + COPIES_OF_WEIGHTS * built.weight_bytes
    held = (_MODEL_BYTES + built.weight_bytes) // len(now)
    return [
        *(Job(partial(_lower, session, model, pair), _cost(pair, built), memory, held) for pair in now),
        *(Job(partial(_build, session, [pair], warm=True), _cost(pair, built), memory) for pair in later),
    ]


def _lower(session: Session, model: _Model, pair: Pair) -> list[Job]:
    session.started(pair)
    worker, trail = model.worker, Trail("lower", Result(model=pair.model, target=pair.target))
    try:
        if model.waiting > 1:  # the last pair can have the model's own process
            worker = model.worker.fork()
        facts = worker.ask(Lower(pair=pair, extras=session.extras), Facts, session.time_limit(pair), trail)
    except Died as death:
        facts = session.salvage(trail, death, pair, worker)
    finally:
        with model.lock:
            model.waiting -= 1
            if worker is not model.worker:
                worker.end()
            if not model.waiting:
                model.worker.end()
    add_rewrites(facts.result, trail.runs)
    session.touch(facts.layer)
    session.keep_log(facts.result, model.worker, worker)
    if session.cache and facts.repeatable and not ran_short(facts.result, model.built):
        layers = [model.built.own, *model.libraries, session.cache.mark_changed(facts.layer)]
        outlines = facts.outlines if facts.final else None  # a worker that died may have run more
        session.cache.remember(pair, model.built, layers, outlines, facts.result)
    session.finished(pair, facts.result)
    return []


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
