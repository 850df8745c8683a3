"""Which job runs next: the longest lowering among those of a few models that were built ahead."""

import bisect
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from lowercheck.run.capacity import WORKER_BYTES, free_memory

# Models that wait let long lowerings start early, so that all workers end together. One worker gains nothing.
_AHEAD_BYTES = 512 * 2**20  # for each worker after the first


@dataclass
class Job:
    run: Callable[[], "list[Job]"]  # returns the jobs that it makes possible
    cost: float = 0
    memory: int = WORKER_BYTES
    held: int = 0  # its share of the memory that its model holds while it waits


class Schedule:
    def __init__(self, builds: list[Job], memory: Callable[[], int] = free_memory) -> None:
        self._builds = deque(builds)
        self._lowerings: deque[Job] = deque()  # the longest first
        self._running: list[Job] = []
        self._memory, self._budget = memory, memory()
        self._changed = threading.Condition()
        self._ahead = 0
        self._stopped = False
        self._failure: BaseException | None = None

    def run(self, workers: int, abort: Callable[[], None]) -> None:
        """`abort` makes the running jobs return, after an interrupt or another job's exception."""
        self._ahead = (workers - 1) * _AHEAD_BYTES
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        try:
            for thread in threads:
                thread.start()
            with self._changed:
                while not self._stopped and (self._builds or self._lowerings or self._running):
                    self._changed.wait(0.5)
            if self._failure:
                raise self._failure
        finally:
            with self._changed:
                self._stopped = True
                self._changed.notify_all()
            while self._running:
                abort()
                with self._changed:
                    self._changed.wait(0.1)

    def _work(self) -> None:
        while job := self._take():
            following, failure = [], None
            try:
                following = job.run()
            except BaseException as error:
                failure = error
            with self._changed:
                if failure and not self._stopped:
                    self._failure, self._stopped = failure, True
                for later in following:
                    bisect.insort(self._lowerings, later, key=lambda each: -each.cost)
                self._running.remove(job)
                self._changed.notify_all()

    def _take(self) -> Job | None:
        with self._changed:
            while not self._stopped:
                if job := self._next():
                    self._running.append(job)
                    return job
                self._changed.wait(1)
        return None

    def _next(self) -> Job | None:
        free = self._memory()
        # A job that has just started has not taken its memory yet.
        room = min(free, self._budget - sum(job.memory for job in self._running))
        plenty = sum(job.held for job in self._lowerings) < self._ahead and free > self._budget / 2
        queue = self._builds if self._builds and (plenty or not self._lowerings) else self._lowerings
        return queue.popleft() if queue and (queue[0].memory <= room or not self._running) else None
