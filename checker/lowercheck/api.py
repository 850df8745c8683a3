"""The check, for Python callers and for the command line."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from lowercheck.cache.store import cache_folder
from lowercheck.compare.git import head_commit, repository_root
from lowercheck.config.load import find_config, load_plan
from lowercheck.config.plan import Pair, Plan
from lowercheck.config.select import select
from lowercheck.errors import LowercheckError
from lowercheck.jobs import Extras, Project
from lowercheck.masking import mask
from lowercheck.policy.baseline import read_baseline
from lowercheck.policy.findings import findings_of
from lowercheck.policy.phrases import pair_name
from lowercheck.policy.programs import with_targets
from lowercheck.policy.verdicts import judge
from lowercheck.results import FailOn, Report, Result
from lowercheck.run.engine import Engine, project_of

if TYPE_CHECKING:
    from lowercheck.compare.base_tree import BaseTree

PathLike = str | os.PathLike[str]


def check(
    config: PathLike | None = None,
    *,
    models: str | Sequence[str] = (),
    targets: str | Sequence[str] = (),
    base: PathLike | None = None,
    emit: PathLike | None = None,
    jobs: int | None = None,
    cache: bool = True,
    all_passes: bool = False,
    fail_on: FailOn = "failure",
) -> Report:
    """Do what `lowercheck check` does, and return the report.

    Raises `LowercheckError` where the command would exit with status 2.
    """
    request = Request(
        models=[models] if isinstance(models, str) else models,
        targets=[targets] if isinstance(targets, str) else targets,
        base=None if base is None else os.fspath(base),
        emit=None if emit is None else Path(emit),
        all_passes=all_passes,
        fail_on=fail_on,
    )
    with Engine(jobs=jobs, use_cache=cache) as engine:
        return run(engine, load_plan(find_config(None if config is None else Path(config))), request)


@dataclass(frozen=True)
class Request:
    models: Sequence[str] = ()
    targets: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    base: str | None = None
    emit: Path | None = None
    all_passes: bool = False
    fail_on: FailOn = "failure"


def project_for(plan: Plan) -> Project:
    return project_of(plan, repository_root(plan.path))


def run(engine: Engine, plan: Plan, request: Request) -> Report:
    if request.fail_on not in get_args(FailOn):
        raise LowercheckError(f"fail_on is 'failure' or 'worse', not {request.fail_on!r}")
    if request.fail_on == "worse" and request.base is None:
        raise LowercheckError("--fail-on worse needs --base, to say what the run must be no worse than")
    selection = select(plan, request.models, request.targets, request.shard)
    baseline = read_baseline(plan.baseline)
    project = project_for(plan)

    def failure_of(fact: Result) -> str | None:
        (result,), _ = judge(plan, [fact], baseline)
        return next((each.message for each in findings_of(result) if each.level == "error"), None)

    def head() -> Report:
        extras = Extras(emit=str(request.emit.absolute()) if request.emit else None)
        facts = engine.facts(
            plan,
            selection.pairs,
            project,
            extras=extras,
            with_passes=request.all_passes,
            failure_of=failure_of,
        )
        chosen = with_targets(facts, request.targets)
        results, notes = judge(plan, chosen, baseline)
        kept = set(map(pair_name, chosen))
        return Report(
            config=plan.path.relative_to(project.root).as_posix(),
            command=mask(shlex.join(plan.command)) or None,
            commit=head_commit(plan.path),
            versions=engine.versions,
            shard=selection.shard,
            results=results,
            not_checked=[
                *selection.not_checked,
                *(name for name in map(pair_name, facts) if name not in kept),
            ],
            notes=[*engine.notes, *notes],
            fail_on=request.fail_on,
        )

    def lower_base(tree: "BaseTree", base_plan: Plan, pairs: Sequence[Pair]) -> list[Result]:
        base = replace(project_of(base_plan, tree.root, tree.work_tree), isolation=tree.isolation)
        return engine.facts(base_plan, pairs, base, store=tree.store(cache_folder(plan.root)))

    if request.base is None:
        return head()
    from lowercheck.compare.against_base import against_base

    return against_base(request.base, plan, head, lower_base)
