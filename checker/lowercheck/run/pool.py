"""The tree of worker processes. Its root does the imports once, and outlives a run under `--watch`."""

import os
import shutil
import tempfile
import threading
from pathlib import Path

from lowercheck.cache import digests
from lowercheck.cache.dependencies import Lookup
from lowercheck.errors import SetupError
from lowercheck.jobs import SHARED, Layer, Project, Ready, Start, Warm
from lowercheck.run.process import Died, Worker


def can_fork() -> bool:
    return hasattr(os, "fork") and os.environ.get("LOWERCHECK_START_METHOD") != "spawn"


class Pool:
    def __init__(self, project: Project) -> None:
        self._project = project
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="lowercheck-"))
        except OSError as error:
            raise SetupError(f"cannot make a temporary folder: {error}. TMPDIR chooses its place") from error
        self._interpreters: list[Worker] = []
        self._root: Worker | None = None
        self._lock = threading.RLock()
        self.layers: list[Layer] = []  # what the root has touched

    def fresh(self) -> tuple[Worker, list[Layer]]:
        """A new interpreter, with what it has touched."""
        worker = Worker.spawn(self._project.folder, self._scratch)
        self._interpreters.append(worker)
        try:
            start = Start(project=self._project, scratch=str(self._scratch), digests=dict(digests.known))
            ready = worker.ask(start, Ready)
        except Died as death:
            if death.kind == "Killed":
                raise
            last = worker.output().strip().rpartition("\n")[2]
            raise SetupError(f"cannot import torch and ExecuTorch: {death}. {last}") from death
        return worker, [ready.layer]

    def warm(self, job: Warm) -> Worker:
        with self._lock:
            if self._root is None or not self._root.alive:
                self._root, self.layers = self.fresh()
            if layer := self._root.ask(job, Ready).layer:
                self.layers.append(layer)
            return self._root

    def fork(self, job: Warm) -> tuple[Worker, list[Layer]]:
        """A fork of the root, with what the root has touched."""
        with self._lock:
            return self.warm(job).fork(), list(self.layers)

    def is_current(self, lookup: Lookup) -> bool:
        """Whether the root would import the same code today, and still has its folder."""
        return self._scratch.is_dir() and all(
            lookup.value(key) == value for layer in self.layers for key, value in layer.items()
        )

    def forget_shared(self) -> None:
        shutil.rmtree(self._scratch / SHARED, ignore_errors=True)

    def kill(self) -> None:
        for worker in list(self._interpreters):
            worker.kill()

    def close(self) -> None:
        for worker in self._interpreters:
            worker.end()
        shutil.rmtree(self._scratch, ignore_errors=True)
