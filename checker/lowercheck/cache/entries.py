"""Facts from earlier runs, at two levels.

1. Nothing that the pair's run touched has changed. This needs no torch.
2. Only the user's source has changed, and none of the code that ran. The model, built again, also hands
   the lowering the same program: a tracer can read a function without running it.
"""

import os
import threading
from functools import partial

import msgspec

from lowercheck.cache import digests
from lowercheck.cache.dependencies import ABSENT, OUTPUTS, UNKNOWABLE, Lookup, satisfies
from lowercheck.cache.digests import digest
from lowercheck.cache.environment import worker_variables
from lowercheck.cache.relocate import relocate
from lowercheck.cache.store import Store
from lowercheck.config.plan import Pair
from lowercheck.jobs import Built, Digests, Layer, Line, Project
from lowercheck.results import PassRun, Result

_FORMAT = 4  # entries made under other rules are never found
_KEPT = 32  # for each pair, so that an afternoon's edits do not evict the base


class _Entry(msgspec.Struct):
    sources: str  # the layer of the user's modules
    outlines: str | None  # which stands in for it at level 2
    layers: list[str]  # all else that was read
    fingerprint: str
    facts: str


class _Facts(msgspec.Struct):
    results: list[Result]  # only a command has several
    # Decoded only when needed.
    lines: msgspec.Raw
    passes: msgspec.Raw


class Cache:
    """One run's view of the store."""

    def __init__(
        self,
        store: Store,
        project: Project,
        installation: str,
        *,
        with_passes: bool,
        needs_programs: bool = False,
    ) -> None:
        """With `needs_programs`, a command whose files are gone must run again."""
        self._needs_programs, self._is_base = needs_programs, project.work_tree is not None
        self._store, self._with_passes = store, with_passes
        self._salt = (_FORMAT, installation, project.python_path)
        # A base run's folder is new each time, so its digests would never be of use again.
        self._digests_name = f"digests/{digest(os.fsencode(project.work_tree or project.root))}"
        self._stored_digests = store.read(self._digests_name, Digests) or {}
        digests.known |= self._stored_digests | digests.known
        self._hashed: set[str] = set()
        self._new_lookup = partial(Lookup, project, worker_variables(), self._hash)
        self._lookup = self._new_lookup()
        self._values: dict[str, str] = {}
        self._holding: dict[str, bool] = {}
        self._lock = threading.RLock()
        self.consulted: Layer = {}  # all that the facts of this run rest on

    def unchanged(self, pair: Pair) -> list[Result] | None:
        for entry in self._entries(pair):
            if all(map(self._holds, [entry.sources, *entry.layers])) and (facts := self._facts(entry)):
                return _results(facts, self._with_passes)
        return None

    def needs_lowering(self, pair: Pair) -> bool:
        """True when that is known before the model is built."""
        return not any(map(self._runs_the_same, self._entries(pair)))

    def same_program(self, pair: Pair, built: Built) -> Result | None:
        for entry in self._entries(pair):
            same = entry.fingerprint == built.fingerprint and self._runs_the_same(entry)
            before = self._store.read(f"layers/{entry.sources}", Layer) if same else None
            # The build must have read the very files whose outlines were looked up.
            if before is None or not self._are_current(built.own) or not (facts := self._facts(entry)):
                continue
            sources = {key: self._value(key) for key in before}
            edited = [
                key.partition(":")[2].replace(os.sep, "/") for key in before if before[key] != sources[key]
            ]
            (result,), lines = _results(facts, True), msgspec.json.decode(facts.lines, type=list[Line | None])
            if relocate(result, lines, built.lines, edited):
                self._add(pair, msgspec.structs.replace(entry, sources=self._save(sources)), built, result)
                return result
        return None

    def mark_changed(self, layer: Layer) -> Layer:
        """What changed while a worker used it may have been read in either state, so it never holds."""
        lookup = self._new_lookup()
        with self._lock:
            return {
                key: value
                if key.startswith(OUTPUTS) or satisfies(key, value, lookup.value(key))
                else UNKNOWABLE
                for key, value in layer.items()
            }

    def remember(
        self, pair: Pair, built: Built, layers: list[Layer], outlines: Layer | None, *results: Result
    ) -> None:
        if any(UNKNOWABLE in layer.values() for layer in layers):
            return  # it would never hold, and would evict one that may
        sources = {
            key: value for layer in layers for key, value in layer.items() if key.startswith("source:")
        }
        rest = ({key: value for key, value in layer.items() if key not in sources} for layer in layers)
        saved = list(dict.fromkeys(map(self._save, filter(None, rest))))
        outlined = None if outlines is None else self._save(outlines)
        self._add(pair, _Entry(self._save(sources), outlined, saved, built.fingerprint, ""), built, *results)

    def close(self) -> None:
        used = {path: digests.known[path] for path in self._hashed & digests.known.keys()}
        if not used.items() <= self._stored_digests.items():
            gone = {path for path in self._stored_digests.keys() - used if not os.path.exists(path)}  # noqa: PTH110
            kept = {path: entry for path, entry in self._stored_digests.items() if path not in gone}
            self._store.write(self._digests_name, kept | used)

    def _hash(self, path: str, status: os.stat_result) -> str:
        self._hashed.add(path)
        return digests.digest_of(path, status)

    def _runs_the_same(self, entry: _Entry) -> bool:
        return entry.outlines is not None and all(map(self._holds, [entry.outlines, *entry.layers]))

    def _name(self, pair: Pair) -> str:
        key = (
            self._salt,
            pair.model,
            pair.target,
            pair.source,
            pair.pipeline,
            {name: each.pipeline for name, each in pair.per_program.items()},
        )
        return f"pairs/{digest(repr(key).encode(errors='replace'))}"

    def _entries(self, pair: Pair) -> list[_Entry]:
        return self._store.read(self._name(pair), list[_Entry]) or []

    def _facts(self, entry: _Entry) -> _Facts | None:
        return self._store.read(f"facts/{entry.facts}", _Facts)

    def _add(self, pair: Pair, entry: _Entry, built: Built, *results: Result) -> None:
        parts = (built.lines, [result.passes for result in results])
        lines, passes = (msgspec.Raw(msgspec.json.encode(part)) for part in parts)
        bare = [msgspec.structs.replace(result, passes=[]) for result in results]
        facts = msgspec.json.encode(_Facts(bare, lines, passes))
        entry.facts = digest(facts)
        self._store.write(f"facts/{entry.facts}", msgspec.Raw(facts))
        older = [
            old for old in self._entries(pair) if (old.sources, old.layers) != (entry.sources, entry.layers)
        ]
        self._store.write(self._name(pair), [entry, *older][:_KEPT])

    def _save(self, layer: Layer) -> str:
        name = digest(msgspec.json.encode(layer, order="sorted"))
        with self._lock:
            if not self._holding.get(name):
                self._store.write(f"layers/{name}", layer)
                self._holding.pop(name, None)
                self._holds(name)  # so that the next run finds the files' digests
        return name

    def _holds(self, name: str) -> bool:
        with self._lock:
            if name not in self._holding:
                layer = self._store.read(f"layers/{name}", Layer)
                self._holding[name] = layer is not None and self._are_current(layer)
                if layer and self._holding[name]:
                    self.consulted |= layer
            return self._holding[name]

    def _are_current(self, layer: Layer) -> bool:
        with self._lock:
            return all(
                satisfies(key, value, self._value(key)) or self._is_excused(key)
                for key, value in layer.items()
            )

    def _is_excused(self, key: str) -> bool:
        """Another program in a judged one's place might ship. None ships from a base."""
        return key.startswith("program:") and (
            self._is_base or (self._value(key) == ABSENT and not self._needs_programs)
        )

    def _value(self, key: str) -> str:
        if key not in self._values:
            self._values[key] = self._lookup.value(key)
        return self._values[key]


def _results(facts: _Facts, with_passes: bool) -> list[Result]:
    passes = iter(msgspec.json.decode(facts.passes, type=list[list[PassRun]]) if with_passes else [])
    return [msgspec.structs.replace(one, cached=True, passes=next(passes, [])) for one in facts.results]
