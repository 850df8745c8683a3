"""Finding a config and resolving it to a plan."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from lowercheck.config.commands import invocation
from lowercheck.config.document import CONFIG, name_problem
from lowercheck.config.forms import Entries, items
from lowercheck.config.layers import combine, command_pipeline, pair_of, pipeline_of
from lowercheck.config.names import quoted
from lowercheck.config.plan import UNNAMED, Pair, Plan, Source, covers
from lowercheck.config.sharing import check_shared
from lowercheck.config.sources import source_of
from lowercheck.config.variants import Target, Targets, check_options
from lowercheck.config.yaml_file import parse_yaml, read_yaml, shown
from lowercheck.errors import ConfigError

CONFIG_NAMES = ("lowercheck.yaml", "lowercheck.yml")
MAX_PAIRS = 10_000
_LOWERING_KEYS = ("targets", "passes", "setup", "export", "edge", "emit", "quantize", "options")


def config_in(folder: Path) -> Path | None:
    found = [folder / name for name in CONFIG_NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise ConfigError(f"both {shown(found[0])} and {shown(found[1])} exist; remove one, or use --config")
    return found[0] if found else None


def find_config(given: Path | None) -> Path:
    """The given file, the config in the given folder, or the nearest one from here up. Always absolute."""
    if given is not None:
        path = absolute(given)
        if not path.exists():
            raise ConfigError(f"there is no config at {given}")
        if not path.is_dir():
            return path
        folders = [path]
    else:
        folders = [Path.cwd(), *Path.cwd().parents]
    for folder in folders:
        if found := config_in(folder):
            return found
        if (folder / ".git").exists():  # a config further up belongs to another project
            break
    raise ConfigError(
        f"found no {CONFIG_NAMES[0]} in {folders[0]}; write one with `lowercheck init`, or use --config"
    )


def load_plan(path: Path, text: str | None = None) -> Plan:
    """Raises `ConfigError` with the file, the line and the cause. `text` stands in for the file's own."""
    path = absolute(path)
    top = CONFIG.read(read_yaml(path) if text is None else parse_yaml(path, text.encode()), "the config")
    if not top["models"]:
        raise top.error("models", "no model is registered under 'models'")
    targets = Targets(top.get("variants", {}))
    defaults = _targets_of(top, targets)

    pairs: list[Pair] = []
    for name, model in top["models"].items():
        chosen = _targets_of(model, targets) if "targets" in model else defaults
        if "command" in model:
            own = [_command_pair(name, model, top)]
        else:
            own = list(_pairs(name, model, top, chosen, targets))
        check_shared(model, own)
        pairs += own
        if len(pairs) > MAX_PAIRS:
            raise model.node.error(f"over the limit of {MAX_PAIRS:,} pairs of a model and a target")
    if lowered := [pair for pair in pairs if not pair.source.command]:
        check_shared(top, lowered)
    else:
        _refuse_for_command(top, _LOWERING_KEYS[1:])

    baseline = absolute(path.parent / top.get("baseline", f"{path.stem}.baseline.yaml"))
    if baseline == path:
        raise top.error("baseline", "the baseline must be a file of its own: `lowercheck accept` replaces it")
    return Plan(
        path=path,
        pairs=tuple(pairs),
        baseline=baseline,
        template=path.parent / top["template"] if "template" in top else None,
        python_path=_python_path(top, path.parent),
    )


def command_plan(words: Sequence[str], folder: Path) -> Plan:
    """For a command that no config names."""
    source = Source(command=tuple(words))
    pair = Pair(model=invocation(words).name, target=UNNAMED, source=source, pipeline=command_pipeline({}))
    path = absolute(folder / CONFIG_NAMES[0])
    return Plan(path=path, pairs=(pair,), baseline=None, command=source.command)


def absolute(path: Path) -> Path:
    """A config that is a symbolic link still means the folder that it is in."""
    return path.resolve() if path.name in ("", os.pardir) else path.parent.resolve() / path.name


def _targets_of(layer: Entries, targets: Targets) -> dict[str, Target]:
    found = (targets.find(node.text, node) for node in layer.get("targets", ()))
    return {target.name: target for target in found}


def _pairs(
    name: str, model: Entries, top: Entries, chosen: dict[str, Target], targets: Targets
) -> Iterator[Pair]:
    source = source_of(name, model)
    if not chosen:
        raise model.error(
            "targets", f"model {quoted(name)} has no targets; add, for example, 'targets: [vulkan]'"
        )
    overrides: dict[str, list[Entries]] = {}
    for key, layer in model.get("per_target", {}).items():
        target = targets.find(key, layer.node)
        if target.name not in chosen:
            raise layer.node.error(
                f"{quoted(key)} is not among the targets of {quoted(name)}: {', '.join(chosen)}"
            )
        check_options(layer, target.name, target.backend)
        overrides.setdefault(target.name, []).append(layer)

    for target in chosen.values():
        layers = [top, *target.layers, model, *overrides.get(target.name, ())]
        settings = combine(layers)
        pipeline = pipeline_of(target, settings, layers, shared=(top, model))
        yield pair_of(name, target.name, source, pipeline, settings, model.node.line)


def _command_pair(name: str, model: Entries, top: Entries) -> Pair:
    source = source_of(name, model)

    def pair(*layers: Entries) -> Pair:
        _refuse_for_command(layers[-1], _LOWERING_KEYS)
        settings = combine([top, *layers])
        return pair_of(name, UNNAMED, source, command_pipeline(settings), settings, model.node.line)

    overrides = model.get("per_target", {})
    for key in overrides:
        if problem := name_problem(key, dots=False):
            raise overrides.error(key, f"{quoted(key)} cannot name a target: {problem}")
    layers = {
        key: [overrides[each] for each in sorted(overrides, key=len) if covers(each, key)]
        for key in overrides
    }
    return replace(pair(model), per_program={key: pair(model, *own) for key, own in layers.items()})


def _refuse_for_command(layer: Entries, keys: Sequence[str]) -> None:
    if key := next((key for key in keys if key in layer), None):
        raise layer.error(key, f"{key!r} has no effect on a command, which runs unchanged; change its script")


def _python_path(top: Entries, root: Path) -> tuple[str, ...]:
    if "python_path" not in top:
        return (".", "src") if (root / "src").is_dir() else (".",)
    for folder, node in zip(top["python_path"], items(top.nodes["python_path"]), strict=True):
        if not os.path.isdir(root / folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            raise node.error(
                f"there is no folder {quoted(folder)}; paths are relative to the config's folder"
            )
    return tuple(dict.fromkeys([*top["python_path"], "."]))
