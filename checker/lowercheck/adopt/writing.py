"""Writing a project's first files. Each step yields lines for the user and replaces nothing."""

import itertools
import os
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path, PurePosixPath

from lowercheck.adopt.automation import (
    HOOK_TYPES,
    HOOKS_FILE,
    check_name,
    has_hook,
    hook_entry,
    with_hook,
    workflow_text,
)
from lowercheck.adopt.discovery import discover
from lowercheck.adopt.first_config import SCHEMA_FILE, builders_text, choose, config_text
from lowercheck.adopt.project import Project
from lowercheck.compare.git import repository_root
from lowercheck.config.yaml_file import shown
from lowercheck.files import write_atomically


def write_config(config: Path, targets: Sequence[str], schema: bool) -> Iterator[str]:
    project = Project(config.parent)
    candidates = discover(project)
    choice = choose(candidates)
    names = (f"lowercheck_models{number or ''}.py" for number in itertools.count())
    builders = next(name for name in names if not os.path.lexists(config.with_name(name)))
    if text := builders_text(choice.models):
        yield _create(config.with_name(builders), text)
    yield _create(config, config_text(choice, targets, schema, builders))
    for name, model in choice.models.items():
        missing, guessed = model.build.missing, [*model.build.guessed, *["inputs"] * bool(model.inputs)]
        notes = [f"fill in {', '.join(missing)}"] * bool(missing)
        notes += [f"check the guessed {', '.join(guessed)}"] * bool(guessed)
        yield f"  {name}: {model.build.reference}" + (f" ({'; '.join(notes)})" if notes else "")
    if not candidates:
        yield "  No model was found; the file shows how to register one."
    if others := choice.others:
        yield f"  {len(others)} more found and not registered; see the end of the file."
        for one in [one for one in others if one.obstacle][:3]:
            yield f"    {one.build.reference}: {one.obstacle}"
    if project.unread:
        more = f" and {len(project.unread) - 3} more" if len(project.unread) > 3 else ""
        yield f"  Not searched, being too large or not valid Python: {', '.join(project.unread[:3])}{more}"


def write_schema(config: Path) -> Iterator[str]:
    schema = files("lowercheck.config").joinpath("schema.json").read_text(encoding="utf-8")
    yield _create(config.with_name(SCHEMA_FILE), schema)


def write_workflow(config: Path) -> Iterator[str]:
    repository, relative = _place(config)
    workflow = repository / ".github" / "workflows" / f"{check_name(relative)}.yml"
    if (twin := workflow.with_suffix(".yaml")).exists():
        workflow = twin
    is_new = not os.path.lexists(workflow)
    yield _create(workflow, workflow_text(repository, relative))
    if is_new:
        yield "  Replace OWNER with the account that hosts lowercheck, and install what your models import."


def write_hook(config: Path) -> Iterator[str]:
    repository, relative = _place(config)
    hooks, entry = repository / HOOKS_FILE, hook_entry(relative)
    if not hooks.exists():
        yield _create(hooks, f"default_install_hook_types: [{', '.join(HOOK_TYPES)}]\nrepos:\n{entry}")
    elif has_hook(content := hooks.read_bytes(), relative):
        yield f"Kept {shown(hooks)}, which already has the hook."
        return
    elif extended := with_hook(content, entry):
        write_atomically(hooks, extended)
        yield f"Added the hook to {shown(hooks)}"
    else:
        yield f"Kept {shown(hooks)}. Add this under its 'repos:':\n\n{entry}"
    yield f"  Switch it on with `pre-commit install -t {' -t '.join(HOOK_TYPES)}`."


def _place(config: Path) -> tuple[Path, PurePosixPath]:
    repository = repository_root(config) or Path.cwd()
    if not config.is_relative_to(repository):
        repository = config.parent
    return repository, PurePosixPath(config.relative_to(repository).as_posix())


def _create(path: Path, text: str) -> str:
    if os.path.lexists(path):
        return f"Kept {shown(path)}, which already exists."
    write_atomically(path, text.encode())
    return f"Wrote {shown(path)}"
