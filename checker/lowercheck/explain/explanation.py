"""What `explain` found out about one pair, and the steps that find it out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from lowercheck import api
from lowercheck.config.names import unknown
from lowercheck.config.plan import Pair, Plan
from lowercheck.errors import LowercheckError
from lowercheck.explain import outcome, passes, repro
from lowercheck.explain.fixes import Fixes, find_fixes
from lowercheck.explain.paste import ConfigText
from lowercheck.explain.script_changes import Suggestion, suggestions
from lowercheck.jobs import Extras, Reproduction
from lowercheck.policy.baseline import read_baseline
from lowercheck.policy.phrases import pair_name
from lowercheck.policy.programs import with_programs, with_targets
from lowercheck.policy.verdicts import judge
from lowercheck.results import Result
from lowercheck.run.engine import Engine


class PassDiff(Struct, kw_only=True):
    name: str
    runs: int
    diffs: list[str]  # of the runs that changed the graph
    inner: list[str]  # the passes and patterns that it called and that changed the graph
    crashed: bool


class Explanation(Struct, kw_only=True):
    result: Result
    fixes: Fixes | None = None
    suggestions: list[Suggestion] = []  # for a command, in place of fixes that were tried
    pass_diff: PassDiff | None = None
    reproduction: Reproduction | None = None


class Explainer:
    """Lowers `pairs` as they are. Each method then adds one part to `explanations`."""

    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        pairs: Sequence[Pair],
        tell: Callable[[str], None] = lambda _: None,
        targets: Sequence[str] = (),
    ) -> None:
        self._engine, self._plan, self._tell = engine, plan, tell
        self._project, self._baseline = api.project_for(plan), read_baseline(plan.baseline)
        results = with_targets(self._lower(pairs), targets)
        named = {pair.name: pair for pair in with_programs(plan, results).pairs}
        self.explanations = [Explanation(result=result) for result in results]
        self._pairs = pairs
        self._each = [(named[pair_name(found.result)], found) for found in self.explanations]

    def find_fixes(self, seconds: float, at_once: int = 1) -> None:
        def lower(trials: Sequence[tuple[str, Pair]]) -> list[Result]:
            for title, pair in trials:
                self._tell(f"{pair.name}: trying {title}")
            return self._lower([pair for _, pair in trials])

        for pair, found in self._each:
            if pair.source.command:
                if any(outcome.problems(pair, found.result)):
                    found.fixes, found.suggestions = Fixes(), suggestions(pair, found.result)
            elif found.result.error and found.result.error.stage == "load":
                found.fixes = Fixes()
            elif any(outcome.problems(pair, found.result)):
                found.fixes = find_fixes(
                    ConfigText(self._plan), pair, found.result, lower, seconds=seconds, at_once=at_once
                )

    def diff_pass(self, typed: str) -> None:
        name = self._pass_named(typed)
        again: dict[str, Result] = {}
        for pair, found in self._each:
            runs = [run for run in found.result.passes if run.name == name]
            if any(run.changed for run in runs):
                if pair.name not in again:  # a command runs once for all its programs
                    redone = self._lower(self._pairs if pair.source.command else [pair], Extras(diff_of=name))
                    again |= {pair_name(result): result for result in redone}
                runs = [run for run in again.get(pair.name, found.result).passes if run.name == name]
            found.pass_diff = PassDiff(
                name=name,
                runs=len(runs),
                diffs=[run.diff for run in runs if run.diff],
                inner=passes.changers_inside(found.result.passes, name),
                crashed=bool(found.result.error and found.result.error.pass_ == name),
            )

    def reproduce(self, folder: Path, *, weights: bool, seconds: float) -> None:
        failing = [pair for pair, found in self._each if not repro.why_not_reproducible(found.result)]
        folders = {pair.name: folder / pair.target if len(failing) > 1 else folder for pair in failing}
        for place in folders.values():
            repro.check_vacant(place)
        for pair, found in self._each:
            if problem := repro.why_not_reproducible(found.result):
                found.reproduction = Reproduction(problem=problem)
                continue
            self._tell(f"{pair.name}: shrinking the graph, for up to {seconds:g} s")
            found.reproduction = repro.reproduce(
                lambda extras, pair=pair: self._lower([pair], extras)[0],  # type: ignore[misc]
                found.result,
                folders[pair.name],
                weights=weights,
                seconds=seconds,
                timeout=pair.timeout,
            )

    def _pass_named(self, typed: str) -> str:
        results = [found.result for found in self.explanations]
        names = [run.name for result in results for run in result.passes]
        names += [result.error.pass_ for result in results if result.error and result.error.pass_]
        if not names:
            raise LowercheckError("no pass ran, because the model did not get that far")
        for name in sorted(names, key=lambda name: name != typed):
            if typed.strip().lower() in (name.lower(), name.lower().removesuffix("pass")):
                return name
        raise LowercheckError(unknown("pass", typed, dict.fromkeys(names)))

    def _lower(self, pairs: Sequence[Pair], extras: Extras | None = None) -> list[Result]:
        facts = self._engine.facts(self._plan, pairs, self._project, extras=extras, with_passes=True)
        return [judge(self._plan, [fact], self._baseline)[0][0] for fact in facts]
