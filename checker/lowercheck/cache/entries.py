"""Facts from earlier runs, at two levels.

1. Nothing that the pair's run touched has changed. This needs no torch.
2. The model was built again and hands the lowering the same program, and nothing that the lowering
   itself touched has changed.
"""

import os
import threading
from functools import partial

import msgspec

from lowercheck.cache.dependencies import UNKNOWABLE, Observer, digest
from lowercheck.cache.digests import Digests
from lowercheck.cache.environment import worker_variables
from lowercheck.cache.relocate import relocate
from lowercheck.cache.store import Store
from lowercheck.config.plan import Pair
from lowercheck.jobs import Built, Layer, Line, Project
from lowercheck.results import PassRun, Result

_FORMAT = 2  # entries made under other rules are never found
_KEPT = 32  # for each pair, so that an afternoon's edits do not evict the base


class _Entry(msgspec.Struct):
    model: str  # the layer of what the model read
    lowering: list[str]  # the layers that the lowering depends on
    fingerprint: str
    facts: str


class _Facts(msgspec.Struct):
    result: Result
    # Decoded only when needed.
    lines: msgspec.Raw
    passes: msgspec.Raw


class Cache:
    """One run's view of the store."""

    def __init__(self, store: Store, project: Project, installation: str, *, with_passes: bool) -> None:
        self._store, self._with_passes = store, with_passes
        self._salt = (_FORMAT, installation, project.python_path)
        # A base run's folder is new each time, so its digests would never be of use again.
        self._digests = Digests(store, project.work_tree or project.root)
        self._look = partial(Observer, project, worker_variables(), self._digests)
        self._observer = self._look()
        self._values: dict[str, str] = {}
        self._verdicts: dict[str, bool] = {}
        self._lock = threading.RLock()
        self.consulted: Layer = {}  # all that the facts of this run rest on

    def has_seen(self, pair: Pair) -> bool:
        return bool(self._entries(pair))

    def unchanged(self, pair: Pair) -> Result | None:
        for entry in self._entries(pair):
            if all(map(self._holds, [entry.model, *entry.lowering])) and (facts := self._facts(entry)):
                return _result(facts, self._with_passes)
        return None

    def same_program(self, pair: Pair, built: Built, libraries: list[Layer]) -> Result | None:
        for entry in self._entries(pair):
            same = entry.fingerprint == built.fingerprint and all(map(self._holds, entry.lowering))
            if same and (facts := self._facts(entry)):
                result = _result(facts, True)
                lines = msgspec.json.decode(facts.lines, type=list[Line | None])
                if relocate(result, lines, built.lines, self._unedited(entry)):
                    self._add(pair, built, [*entry.lowering, *map(self._save, libraries)], result)
                    return result
        return None

    def steady(self, layer: Layer) -> Layer:
        """What changed while a worker used it may have been read in either state, so it never holds."""
        observer = self._look()
        with self._lock:
            return {
                key: value if observer.value(key) == value else UNKNOWABLE for key, value in layer.items()
            }

    def remember(self, pair: Pair, built: Built, lowering: list[Layer], result: Result) -> None:
        self._add(pair, built, [self._save(layer) for layer in lowering], result)

    def close(self) -> None:
        self._digests.save()

    def _unedited(self, entry: _Entry) -> set[str]:
        layers = (self._store.read(f"layers/{name}", Layer) or {} for name in (entry.model, *entry.lowering))
        with self._lock:
            current = [item[0] for layer in layers for item in layer.items() if self._is_current(item)]
        return {key.removeprefix("file:").replace(os.sep, "/") for key in current}

    def _name(self, pair: Pair) -> str:
        key = (self._salt, pair.model, pair.target, pair.source, pair.pipeline)
        return f"pairs/{digest(repr(key).encode(errors='replace'))}"

    def _entries(self, pair: Pair) -> list[_Entry]:
        return self._store.read(self._name(pair), list[_Entry]) or []

    def _facts(self, entry: _Entry) -> _Facts | None:
        return self._store.read(f"facts/{entry.facts}", _Facts)

    def _add(self, pair: Pair, built: Built, lowering: list[str], result: Result) -> None:
        lines, passes = (msgspec.Raw(msgspec.json.encode(part)) for part in (built.lines, result.passes))
        facts = msgspec.json.encode(_Facts(msgspec.structs.replace(result, passes=[]), lines, passes))
        layers = list(dict.fromkeys(lowering))
        entry = _Entry(self._save(built.own), layers, built.fingerprint, digest(facts))
        self._store.write(f"facts/{entry.facts}", msgspec.Raw(facts))
        older = [old for old in self._entries(pair) if (old.model, old.lowering) != (entry.model, layers)]
        self._store.write(self._name(pair), [entry, *older][:_KEPT])

    def _save(self, layer: Layer) -> str:
        name = digest(msgspec.json.encode(layer, order="sorted"))
        with self._lock:
            if not self._verdicts.get(name):
                self._store.write(f"layers/{name}", layer)
                self._verdicts.pop(name, None)
                self._holds(name)  # so that the next run finds the files' digests
        return name

    def _holds(self, name: str) -> bool:
        with self._lock:
            if name not in self._verdicts:
                layer = self._store.read(f"layers/{name}", Layer)
                self._verdicts[name] = layer is not None and all(map(self._is_current, layer.items()))
                if layer and self._verdicts[name]:
                    self.consulted |= layer
            return self._verdicts[name]

    def _is_current(self, dependency: tuple[str, str]) -> bool:
        key, value = dependency
        if value == UNKNOWABLE:
            return False
        if key not in self._values:
            self._values[key] = self._observer.value(key)
        return self._values[key] == value


def _result(facts: _Facts, with_passes: bool) -> Result:
    passes = msgspec.json.decode(facts.passes, type=list[PassRun]) if with_passes else []
    return msgspec.structs.replace(facts.result, cached=True, passes=passes)
