"""`--base`, from the option's value to a report with a comparison."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from lowercheck.compare.base_tree import BaseTree, find_revision, in_base
from lowercheck.compare.merging import merge
from lowercheck.compare.pairs import compare
from lowercheck.compare.programs import under_head_names
from lowercheck.compare.saved import read_report
from lowercheck.config.load import command_plan, load_plan
from lowercheck.config.plan import Pair, Plan
from lowercheck.config.yaml_file import shown
from lowercheck.errors import LowercheckError
from lowercheck.policy.baseline import Baseline, read_baseline
from lowercheck.policy.phrases import counted, pair_name
from lowercheck.policy.settings import Settings, settings_of
from lowercheck.policy.verdicts import judge
from lowercheck.results import Comparison, Report, Result

# Given the base's tree, its plan and some of that plan's pairs, returns their facts.
LowerBase = Callable[[BaseTree, Plan, Sequence[Pair]], Sequence[Result]]


def against_base(given: str, plan: Plan, check_head: Callable[[], Report], lower_base: LowerBase) -> Report:
    """The report that `check_head` returns, compared with `given`: a results file, or else a revision.

    A `given` that is neither is an error, before anything is lowered. Whatever goes wrong with the base
    after that is stated in the comparison, and changes no pair's status.
    """
    if Path(given).is_file():
        saved = merge([read_report(Path(given))])
        head = check_head()
        comparison, notes = _with_saved(saved, saved.commit or Path(given).name, head, plan)
    else:
        _, commit = find_revision(plan.path, given)
        head = check_head()
        comparison, notes = _with_commit(commit, head, plan, lower_base)
    return replace(head, comparison=comparison, notes=[*head.notes, *notes])


def _with_commit(
    commit: str, head: Report, plan: Plan, lower_base: LowerBase
) -> tuple[Comparison, list[str]]:
    checked = set(map(pair_name, head.results))
    commands = {one.model for one in head.results if one.program}

    def is_checked(pair: Pair) -> bool:
        """A command has all of its model's targets, on either side."""
        if pair.source.command:
            return any(one.model == pair.model for one in head.results)
        return pair.name in checked or pair.model in commands

    def check(tree: BaseTree) -> tuple[Plan, Baseline, list[Result], list[str]]:
        base_plan, base_baseline = _settings(tree, plan)
        shared = [pair for pair in base_plan.pairs if is_checked(pair)]
        results, _ = judge(base_plan, lower_base(tree, base_plan, shared) if shared else [], base_baseline)
        return base_plan, base_baseline, results, tree.notes

    try:
        base_plan, base_baseline, results, notes = in_base(
            plan.path, commit, check, runs_commands=bool(commands)
        )
    except (LowercheckError, OSError) as error:
        return Comparison(base=commit, problem=str(error)), []
    not_checked = [pair.name for pair in base_plan.pairs if not is_checked(pair)]
    base, registered = under_head_names(
        Report(versions=head.versions, results=results, not_checked=not_checked), head, plan
    )
    comparison = compare(
        base,
        head,
        label=commit,
        source="lowered",
        registered=registered,
        settings=_by_pair(base_plan, base_baseline),
    )
    return comparison, [*notes, *_unloadable(base.results, head)]


def _with_saved(saved: Report, label: str, head: Report, plan: Plan) -> tuple[Comparison, list[str]]:
    notes = []
    if saved.config != head.config:
        notes.append(f"the base's results are those of another config, {saved.config}")
    settings = None
    # Older results hold no settings. Those of the head's own commit came from files that git does not have.
    if any(one.settings is None for one in saved.results) and saved.commit and saved.commit != head.commit:
        try:
            settings = _by_pair(*in_base(plan.path, saved.commit, lambda tree: _settings(tree, plan)))
        except (LowercheckError, OSError):
            notes.append("the base's config could not be read from git, so only the results were compared")
    saved, registered = under_head_names(saved, head, plan)
    return compare(saved, head, label=label, source="saved", registered=registered, settings=settings), notes


def _by_pair(plan: Plan, baseline: Baseline) -> dict[str, Settings]:
    return {pair.name: settings_of(pair, baseline.record(pair.name)) for pair in plan.pairs}


def _settings(tree: BaseTree, head: Plan) -> tuple[Plan, Baseline]:
    if head.command:
        if not tree.config.parent.is_dir():
            raise LowercheckError(f"it has no folder {tree.config.parent.relative_to(tree.root).as_posix()}")
        return command_plan(head.command, tree.config.parent), Baseline()
    if not tree.config.is_file():
        raise LowercheckError(f"it has no {tree.config.relative_to(tree.root).as_posix()}")
    try:
        plan = load_plan(tree.config)
        return plan, read_baseline(plan.baseline)
    except LowercheckError as error:
        # The folder's name is random, and would make every run's comment differ.
        cause = str(error).replace(f"{shown(tree.root)}{os.sep}", "")
        raise LowercheckError(f"its settings are broken: {cause}") from error


def _unloadable(base: Sequence[Result], head: Report) -> list[str]:
    """A file that git does not have makes a sound base look broken, and the change look like a fix."""
    stages = ("load", "command")
    loads_now = {one.model for one in head.results} - {
        one.model for one in head.results if one.error and one.error.stage in stages
    }
    failed = [
        (pair_name(one), one.error.type)
        for one in base
        if one.error and one.error.stage in stages and one.model in loads_now
    ]
    if not failed:
        return []
    return [
        f"{counted(len(failed), 'pair')} could not be built at the base ({failed[0][0]}: {failed[0][1]}); "
        "the base has its commit's files and the ignored ones, but no other untracked file"
    ]
