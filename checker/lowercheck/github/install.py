"""Adding lowercheck to the environment where the models run, without moving its torch or ExecuTorch."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from lowercheck.backends import BACKENDS
from lowercheck.backends.base import Tools
from lowercheck.config.plan import Pair, Plan
from lowercheck.config.yaml_file import shown
from lowercheck.errors import SetupError
from lowercheck.github import bootstrap
from lowercheck.github.bootstrap import Environment, Installer, has_lowercheck, project_name
from lowercheck.github.history import is_tracked
from lowercheck.github.pins import find_pins
from lowercheck.github.runner import say
from lowercheck.github.system_packages import add_system_packages
from lowercheck.worker.compat.releases import TORCH_FOR, series

NEVER_MOVED = ("executorch", "torch", "torchao")
_PATCHES = range(20)  # those that a release may turn out to have


def find_environment(python: str | None, plan: Plan) -> Environment:
    """The job's own. uv and Poetry build a .venv without putting it on the path."""
    environment = _describe(python or "python")
    if python or "executorch" in environment.versions:
        return environment
    for folder in (plan.root / ".venv", Path(".venv").absolute()):
        found = shutil.which("python", path=folder / ("Scripts" if os.name == "nt" else "bin"))
        if found and not is_tracked(folder):
            return _describe(found)
    return environment


def install(
    environment: Environment, plan: Plan, source: Path, folder: Path, *, light: bool, chosen: bool = False
) -> str:
    """Returns the interpreter that has it all. With `chosen`, the input `python` named it."""
    missing = {} if light else missing_releases(environment.versions)
    if release := environment.versions.get("executorch"):
        _respect_pins(plan, release, f"{environment.python} has", warn_only=chosen)
    elif release := missing.get("executorch"):
        _respect_pins(plan, release, f"{environment.python} has none, so the Action would add")
    tools = [] if light else _needed_tools(plan, environment)
    add_system_packages(name for each in tools for name in each.system_packages)
    wanted = requirements(environment, missing, tools)
    current = has_lowercheck(environment, source)
    if current and not wanted:
        return environment.python

    kept = {name: environment.versions[name] for name in NEVER_MOVED if name in environment.versions}
    pins = folder / "constraints.txt"
    pins.write_text("".join(f"{name}=={version}\n" for name, version in (missing | kept).items()), "utf-8")
    installer = Installer(environment.python, folder)
    try:
        if environment.read_only:
            installer = installer.layer_over(environment)
        if "torch" in missing:
            _add_with_torch(installer, "-c", pins, *wanted)
        elif wanted:
            installer.add("-c", pins, *wanted)
        if not current:
            installer.add_lowercheck(source, "-c", pins)
    except subprocess.CalledProcessError as error:
        raise SetupError(f"this command failed: {' '.join(error.cmd)}") from error
    if "executorch" in missing:  # only now is its patch release known
        _respect_pins(plan, _describe(installer.python).versions["executorch"], "the Action added")
    return installer.python


def _respect_pins(plan: Plan, release: str, whence: str, *, warn_only: bool = False) -> None:
    """Releases lower differently, so a verdict on another than the team's would mislead."""
    candidates = {release.replace("*", str(patch)) for patch in _PATCHES}
    if not (pin := next((pin for pin in find_pins(plan.root) if not any(map(pin.admits, candidates))), None)):
        return
    problem = f"{shown(pin.file)} asks for {pin}, but {whence} ExecuTorch {release.removesuffix('.*')}."
    if not warn_only:
        raise SetupError(
            f"{problem} Install your project in an earlier step, and set the input `python` to its "
            "environment's interpreter, such as what `poetry env info --executable` prints."
        )
    say("warning", f"{problem} That one is checked, since the input `python` names it.")


def missing_releases(versions: dict[str, str]) -> dict[str, str]:
    """The releases of torch and ExecuTorch to add: the newest that suit the one that is there."""
    present = {name: versions[name] for name in ("executorch", "torch") if name in versions}
    if len(present) == 2:
        return {}
    for executorch, torch in reversed(TORCH_FOR.items()):
        release = {"executorch": executorch, "torch": torch}
        if all(series(version) == release[name] for name, version in present.items()):
            return {name: f"{number}.*" for name, number in release.items() if name not in present}
    ((name, version),) = present.items()
    other = "torch" if name == "executorch" else "executorch"
    raise SetupError(
        f"this job has {name} {version}, and lowercheck does not know which {other} suits it. "
        f"Install {other} in an earlier step."
    )


def requirements(environment: Environment, missing: dict[str, str], needed: list[Tools]) -> list[str]:
    """Arm's tools pin numpy and flatbuffers, so they come only for a config that needs them."""
    by_extra = [each for each in needed if tuple(environment.python_version) <= each.extra_python]
    extras = sorted({each.extra for each in by_extra})
    wanted = [f"{name}[{','.join(extras)}]" if extras and name == "executorch" else name for name in missing]
    tools = [tool for extra in extras for tool in environment.extras.get(extra, [])]
    tools += [name for each in needed if each not in by_extra for name in each.packages]
    if any(project_name(tool) not in environment.versions for tool in tools):
        wanted += dict.fromkeys(tools)
    return wanted


def _add_with_torch(installer: Installer, *arguments: str | Path) -> None:
    try:
        installer.add_with_uv("--torch-backend", "cpu", *arguments)
    except subprocess.CalledProcessError:  # a runner behind a mirror cannot reach PyTorch's own index
        say("warning", "torch's CPU build could not be installed. Trying the default, larger build.")
        installer.add(*arguments)


def _needed_tools(plan: Plan, environment: Environment) -> list[Tools]:
    """None on a Python that they have no build for: checking such a target then says which it needs."""
    used = [BACKENDS[each.backend].tools for pair in plan.pairs for each in pair.pipeline.partitioners]
    used += [BACKENDS[name].tools for pair in plan.pairs for name in _likely_backends(plan, pair)]
    return [tools for tools in used if tools and tuple(environment.python_version) <= tools.newest_python]


def _likely_backends(plan: Plan, pair: Pair) -> list[str]:
    """Those that a command, its `per_target` or its script names. Nothing may run before the install."""
    words = [*pair.source.command, *pair.per_program]
    paths = [plan.root / name for word in words for name in (word, f"{word.replace('.', '/')}.py")]
    files = filter(os.path.isfile, paths)  # a word may be too long for a path
    scripts = [path.read_text("utf-8", "replace") for path in files if path.suffix == ".py"]
    text = re.sub("[-_]", "", " ".join([*words, *scripts]).lower())
    return [name for name in BACKENDS if name.replace("-", "") in text]


def _describe(python: str) -> Environment:
    done = subprocess.run([python, "-P", bootstrap.__file__, "describe"], capture_output=True)
    if done.returncode:
        raise SetupError(f"{python} is not a working Python 3.11 or later")
    return Environment(*json.loads(done.stdout.splitlines()[-1]))
