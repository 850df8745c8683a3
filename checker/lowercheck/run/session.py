"""What the jobs of one run share, be they for registered models or for commands."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field

from lowercheck.cache.dependencies import UNKNOWABLE
from lowercheck.cache.digests import digest
from lowercheck.cache.entries import Cache
from lowercheck.cache.store import Store
from lowercheck.config.plan import Pair
from lowercheck.jobs import NOT_LOWERED, Built, Entered, Extras, Facts, Layer, Project, Trail
from lowercheck.results import Crash, Numerics, Result
from lowercheck.run import deaths
from lowercheck.run.capacity import COPIES_OF_WEIGHTS, free_memory
from lowercheck.run.pool import Pool
from lowercheck.run.process import Died, Worker

_SPARE_BYTES = 64 * 2**20


@dataclass
class Session:
    project: Project
    pool: Pool
    store: Store
    cache: Cache | None
    extras: Extras
    started: Callable[[Pair], None]
    finished: Callable[..., None]  # takes a pair and its results
    forking: bool
    touched: Layer = field(default_factory=dict)

    def abort(self) -> None:
        self.finished = lambda *_: None  # the deaths that follow are not the models' doing
        self.pool.kill()

    def time_limit(self, pair: Pair) -> float:
        return pair.timeout + (self.extras.reproducer.seconds if self.extras.reproducer else 0)

    def salvage(self, trail: Trail, death: Died, pair: Pair, worker: Worker) -> Facts:
        """The facts of a lowering, or of its check, whose worker has died."""
        facts, result = trail.facts, trail.facts.result
        lowered = result.pte_sha256 is not None
        facts.repeatable &= lowered and deaths.is_repeatable(death, worker.output())
        if not lowered:
            result.error = result.error or self.crash(death, trail.place, pair, worker)
            result.numerics = Numerics(reason=NOT_LOWERED)
        elif death.kind in deaths.FROM_OUTSIDE:  # the check may have been about to find wrong numbers
            result.error = self.crash(death, Entered("emit"), pair, worker)
            deaths.fail_check(result.numerics, death, "")
        else:
            deaths.fail_check(result.numerics, _advised(death, pair), worker.output())
        return facts

    def crash(self, death: Died, place: Entered, pair: Pair, worker: Worker | None) -> Crash:
        crash = deaths.crash(_advised(death, pair), place, worker.output() if worker else "", self.project)
        if crash.file:
            self.touch({f"file:{crash.file}": UNKNOWABLE})  # all that it is known to have read
        return crash

    def touch(self, *layers: Layer) -> None:
        for layer in layers:
            for key, value in layer.items():
                self.touched.setdefault(key, value)

    def keep_log(self, result: Result, *workers: Worker | None) -> None:
        for part in (each for each in (result.error, result.program) if each):
            text = "".join(worker.output() for worker in dict.fromkeys(workers) if worker).encode()
            name = f"logs/{digest(text)}.log"
            part.log = name if self.store.write_bytes(name, text) else None


def ran_short(result: Result, built: Built) -> bool:
    """Whether a lack of time, memory or disk may be why the pair, or its numeric check, did not finish."""
    if any(fault.kind in ("timeout", "unfinished") for fault in result.numerics.faults):
        return True
    if not result.error and result.numerics.status == "match":
        return False
    # A native tool reports these in words of its own, so the machine itself is asked.
    free = min(shutil.disk_usage(tempfile.gettempdir()).free, free_memory())
    return free < _SPARE_BYTES + COPIES_OF_WEIGHTS * built.weight_bytes


def _advised(death: Died, pair: Pair) -> Died:
    advice = f" of {pair.timeout:g} s; `timeout:` in the config changes it"
    return Died(death.kind, f"{death}{advice}") if death.kind == "Timeout" else death
