"""Lines to paste into a config, and the pair that the config means once they are in it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from lowercheck.config.load import load_plan
from lowercheck.config.names import folded
from lowercheck.config.plan import Pair, Plan
from lowercheck.config.yaml_file import read_yaml
from lowercheck.config.yaml_text import dumped
from lowercheck.errors import ConfigError

Settings = dict[str, Any]


class Paste(msgspec.Struct, frozen=True, kw_only=True):
    """`lines` go after the line `after`, in place of the next `replaces` lines."""

    after: int
    replaces: int
    lines: list[str]

    def applied_to(self, text: str) -> str:
        old = text.splitlines()
        return "\n".join([*old[: self.after], *self.lines, *old[self.after + self.replaces :], ""])


def merged(below: Settings, above: Settings, *, adding: bool = True) -> Settings:
    """One layer that means what `above` would mean as a layer over `below`."""
    result = dict(below)
    for key, value in above.items():
        earlier = below.get(key)
        if isinstance(value, dict) and isinstance(earlier, dict):
            result[key] = merged(earlier, value, adding=key != "options")
        elif isinstance(value, list) and adding and earlier is not None:
            earlier = earlier if isinstance(earlier, list) else [earlier]
            result[key] = [*earlier, *(item for item in value if item not in earlier)]
        elif not (value is True and isinstance(earlier, dict)):  # a mapping under `quantize` says more
            result[key] = value
    return result


class ConfigText:
    """Nothing here writes to the config's file."""

    def __init__(self, plan: Plan) -> None:
        content = plan.path.read_bytes()
        self._plan, self._text = plan, content.decode(json.detect_encoding(content))
        self._values = read_yaml(plan.path).plain()
        self._root = next(yaml.compose_all(self._text, yaml.SafeLoader))

    def with_settings(self, pair: Pair, settings: Settings) -> tuple[Paste, Pair]:
        """The smallest paste that gives `pair` alone these settings. Raises `ConfigError` if none does."""
        targets = self._values["models"][pair.model].get("per_target") or {}
        target = next((key for key in reversed(targets) if folded(key) == folded(pair.target)), pair.target)
        change = {"models": {pair.model: {"per_target": {target: settings}}}}
        problem = ConfigError("the change would reach other pairs")
        # An anchor passes a change on to other models. A larger paste spells out what it stood for.
        for paste in self._pastes(self._root, self._values, change, 0, len(self._text.splitlines())):
            try:
                pairs = load_plan(self._plan.path, paste.applied_to(self._text)).pairs
            except ConfigError as error:
                problem = error
                continue
            if _what_must_stay(pairs, pair) == _what_must_stay(self._plan.pairs, pair):
                return paste, next(one for one in pairs if one.name == pair.name)
        raise problem

    def _pastes(
        self,
        node: yaml.Node,
        old: Settings,
        change: Settings,
        start: int,
        end: int,
        key: yaml.Node | None = None,
    ) -> Iterator[Paste]:
        """The smallest first. `node` is the value of `key`, on the lines from `start` to `end`."""
        new = merged(old, change)
        is_alias = key is not None and node.start_mark.index < key.start_mark.index
        if isinstance(node, yaml.MappingNode) and not node.flow_style and not is_alias:
            keys = [inner for inner, _ in node.value]
            ends = [*(inner.start_mark.line for inner in keys[1:]), end]
            present = [index for index, inner in enumerate(keys) if inner.value in change]
            if not present:
                lines = _dumped({name: new[name] for name in change}, keys[0].start_mark.column)
                yield Paste(after=self._last_content(end), replaces=0, lines=lines)
            elif len(change) == 1:
                inner, value = node.value[present[0]]
                name = inner.value
                if name != "options" and isinstance(old[name], dict) and isinstance(change[name], dict):
                    line = inner.start_mark.line
                    yield from self._pastes(value, old[name], change[name], line, ends[present[0]], inner)
        lines = _dumped({key.value: new}, key.start_mark.column) if key else _dumped(new, 0)
        yield Paste(after=start, replaces=self._last_content(end) - start, lines=lines)

    def _last_content(self, end: int) -> int:
        """Blank lines and comments before a key belong to that key."""
        lines = self._text.splitlines()
        while re.fullmatch(r"\s*(#.*)?|\.\.\.|---", lines[end - 1]):
            end -= 1
        return end


def _dumped(values: Settings, indent: int) -> list[str]:
    return [" " * indent + line for line in dumped(values).splitlines()]


def _what_must_stay(pairs: tuple[Pair, ...], changed: Pair) -> object:
    """All but the numbers of lines, and the pipeline of the pair that is to change."""
    values = msgspec.to_builtins(pairs)
    for pair, value in zip(pairs, values, strict=True):
        for entry in (value, *value["policy"]["allow"], *value["policy"]["known_failures"]):
            del entry["line"]
        if pair.name == changed.name:
            del value["pipeline"]
    return values
