"""Resolving a target's name, through the config's variants, to a backend and layers of settings."""

from typing import NamedTuple

from lowercheck.backends import BACKENDS, TARGETS
from lowercheck.backends.base import Target as BuiltIn
from lowercheck.config.forms import Entries
from lowercheck.config.names import folded, quoted, unknown
from lowercheck.config.plan import Partitioner
from lowercheck.config.yaml_file import Node

MAX_LINKS = 8  # of variants that build on one another, and of partitioners in a chain


class Target(NamedTuple):
    name: str
    built_in: BuiltIn
    layers: tuple[Entries, ...] = ()  # the variants on the way from `built_in`
    then: tuple["Target", ...] = ()

    @property
    def backend(self) -> str:
        return self.built_in.partitioner.backend


def check_options(layer: Entries, target: str, backend: str) -> None:
    """Refuse another backend's option in a layer that is about one target."""
    for name in layer.get("options", ()):
        if name not in BACKENDS[backend].options:
            owner = next(other for other in BACKENDS if name in BACKENDS[other].options)
            raise layer["options"].error(name, f"{name!r} is an option of {owner}, not of {quoted(target)}")


def _redefines(name: str, entry: Entries) -> bool:
    return "recipe" in entry or ("base" in entry and folded(entry["base"].text) != folded(name))


class Targets:
    """Every target of one config. Variants that no model uses are checked too."""

    def __init__(self, variants: dict[str, Entries]) -> None:
        self._variants = {folded(name): entry for name, entry in variants.items()}
        own = [name for name, entry in variants.items() if _redefines(name, entry)]
        self._names = {folded(name): name for name in (*variants, *TARGETS, *own)}
        self._resolved: dict[str, Target] = {}
        for name, entry in variants.items():
            self.find(name, entry.node)

    def find(self, name: str, place: Node, trail: tuple[str, ...] = ()) -> Target:
        key = folded(name)
        if key not in self._names:
            raise place.error(unknown("target", name, self._names.values()))
        if key in trail:
            raise place.error(f"variants refer to each other in a circle: {' -> '.join([*trail, key])}")
        if key not in self._resolved and len(trail) <= MAX_LINKS:
            self._resolved[key] = self._resolve(key, (*trail, key))
        target = self._resolved.get(key)
        if target is None or len(target.layers) > MAX_LINKS or len(target.then) >= MAX_LINKS:
            raise place.error(
                f"{quoted(name)} is past the limit of {MAX_LINKS} variants or partitioners in a row"
            )
        return target

    def _resolve(self, key: str, trail: tuple[str, ...]) -> Target:
        name, entry = self._names[key], self._variants.get(key)
        if entry is None:
            return Target(name, TARGETS[key])
        base = self._base(name, entry, trail)
        check_options(entry, name, base.backend)
        then = base.then
        for node in entry.get("then", ()):
            later = self.find(node.text, node, trail)
            then += (later, *later.then)
        return Target(name, base.built_in, (*base.layers, entry), then)

    def _base(self, name: str, entry: Entries, trail: tuple[str, ...]) -> Target:
        base = entry.get("base")
        if built_in := TARGETS.get(key := folded(name)):
            if not _redefines(name, entry):  # settings for the built-in target itself
                return Target(name, built_in)
            if built_in.is_reserved:
                raise entry.node.error(f"{key!r} is a built-in target; give this variant another name")
        if ("recipe" in entry) == ("base" in entry):
            raise entry.node.error(f"variant {quoted(name)} needs either 'base' or 'recipe'")
        if base:
            return self.find(base.text, base, trail)
        partitioner = Partitioner(backend="recipe", options={"function": entry["recipe"]})
        return Target(name, BuiltIn(partitioner, quantized=True))  # if the recipe has a quantiser
