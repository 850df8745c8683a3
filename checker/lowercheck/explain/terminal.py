"""An explanation for the terminal: the passes, then the findings, then what to do about them."""

import shlex
from collections.abc import Iterator

from lowercheck.explain import passes
from lowercheck.explain.explanation import Explanation, PassDiff
from lowercheck.explain.fixes import Attempt, Fixes
from lowercheck.explain.paste import Paste
from lowercheck.explain.repro import why_not_reproducible
from lowercheck.explain.script_changes import Suggestion
from lowercheck.jobs import Reproduction
from lowercheck.policy.phrases import at_line, counted, listed
from lowercheck.report import summary
from lowercheck.report.findings import report_findings
from lowercheck.report.terminal import Terminal
from lowercheck.report.text import plain, without_commands
from lowercheck.results import Edit, Report, Result

_WIDEST_NAME = 44


def render(explanations: list[Explanation], *, config: str, color: bool, all_passes: bool) -> str:
    paragraphs = (
        "\n".join(lines)
        for explanation in explanations
        for lines in _Page(explanation, config, color).paragraphs(all_passes)
    )
    return without_commands("\n\n".join(filter(None, paragraphs)) + "\n")


def _to_edit(edit: Edit) -> Iterator[tuple[str, str]]:
    yield "edit", (edit.code or edit.file or "").strip()
    if edit.library_file:
        where = at_line(edit.library_file, edit.library_line)
        yield "library", f"the call is in {where}; set the argument where its module is made, or replace that"
    if edit.is_exact:
        yield "then", "squeeze the kept axes out of the result"


class _Page:
    def __init__(self, explanation: Explanation, config: str, color: bool) -> None:
        self._found, self._config = explanation, config
        self._report = Report(results=[explanation.result])
        self._terminal = Terminal(self._report, color, False, config)
        self._paint, self._say = self._terminal.paint, self._terminal.say

    def paragraphs(self, all_passes: bool) -> Iterator[Iterator[str]]:
        found, result = self._found, self._found.result
        yield iter([self._paint(f"{result.model} on {result.target}", "strong")])
        if found.pass_diff:
            yield self._diff(found.pass_diff)
        if all_passes or not (found.pass_diff or found.reproduction):
            yield self._passes(result, fold=not all_passes)
        if found.pass_diff and not found.reproduction:
            return
        findings = report_findings(self._report)
        for finding in findings:
            finding.explainable = False  # the user is here already
            if finding.level != "note":
                yield self._terminal.finding(finding)
        yield self._terminal.table()
        yield self._terminal.remarks(findings)
        if found.reproduction:
            yield self._reproduction(found.reproduction)
        elif found.fixes is None:
            yield iter([self._say("nothing to fix", summary.verdict(self._report), "pass")])
        else:
            yield self._not_offered(found.fixes)
            for number, fix in enumerate(found.fixes.offered, 1):
                yield self._fix(number, fix)
            yield from map(self._suggestion, found.suggestions)
            yield self._conclusion(found.fixes, result)

    def _passes(self, result: Result, *, fold: bool) -> Iterator[str]:
        stages = list(passes.stages(result.passes, fold=fold))
        lengths = (2 * row.depth + len(row.name) for _, rows in stages for row in rows)
        width = min(max(lengths, default=0), _WIDEST_NAME)
        for stage, rows in stages:
            yield self._paint(f"{stage}:", "note")
            for row in rows:
                name = ("  " * row.depth + row.name).ljust(width)
                line = f"{row.seconds * 1000:>8,.0f} ms  {name}  {row.effect}".rstrip()
                yield self._paint(line, "quiet" if row.idle else "")
        if result.error and result.error.pass_:
            yield self._paint(f"{'crashed':>11}  {result.error.pass_}", "error")
        if stages:
            folded = "; --all-passes lists each" if fold else ""
            totals = (
                f"{len(result.passes):,} runs of passes, of which {result.unchanged_passes:,} changed nothing"
            )
            yield self._paint(f"{totals}{folded}; --pass NAME shows what one did", "quiet")

    def _diff(self, diff: PassDiff) -> Iterator[str]:
        for number, text in enumerate(diff.diffs, 1):
            yield self._paint(f"{diff.name}, change {number} of {len(diff.diffs)}:", "note")
            for line in text.splitlines():
                yield self._paint(line, {"+": "better", "-": "worse"}.get(line[:1], "quiet"))
        if diff.inner:
            names = listed(diff.inner, 20)
            yield self._say(
                diff.name, f"it called {names}; give --pass one of them to see its change", "note"
            )
        if diff.crashed:
            yield self._say(diff.name, "it crashed, so that run has no graph after it", "error")
        elif not diff.diffs and not diff.inner:
            what = f"it changed nothing in {counted(diff.runs, 'run')}" if diff.runs else "it did not run"
            yield self._say(diff.name, what, "note")

    def _not_offered(self, fixes: Fixes) -> Iterator[str]:
        for attempt in fixes.rejected:
            yield self._say(
                "tried", f"{' + '.join(attempt.remedies)}: {plain(attempt.objection or '')}", "note"
            )
        if fixes.untried:
            names = listed((" + ".join(remedies) for remedies in fixes.untried), 6)
            yield self._say("out of time for", f"{names}; raise --time-limit to go on", "skipped")

    def _fix(self, number: int, fix: Attempt) -> Iterator[str]:
        title = self._paint(" + ".join(fix.remedies), "strong")
        mark = " " + self._paint("(changes the numbers)", "warning") if fix.changes_numbers else ""
        yield f"{self._paint(f'fix {number}:', 'pass')} {title}{mark}"
        details = [("effect", fix.effect), *(("cost", cost) for cost in fix.costs)]
        details += [("still fails", plain(text)) for text in fix.remaining] or [
            ("verdict", "the pair passes")
        ]
        for label, text in [*details, *(line for edit in fix.edits for line in _to_edit(edit))]:
            yield self._terminal.aside(label, text)
        if fix.paste:
            yield self._terminal.aside("paste", self._where(fix.paste))
            yield from ("", *fix.paste.lines)  # YAML has escaped all that is not plain ASCII

    def _suggestion(self, suggestion: Suggestion) -> Iterator[str]:
        yield f"{self._paint('try:', 'pass')} {self._paint(suggestion.title, 'strong')}"
        yield from (self._terminal.aside("in the script", plain(change)) for change in suggestion.changes)
        yield self._terminal.aside("cost", suggestion.cost)

    def _where(self, paste: Paste) -> str:
        first, last = paste.after + 1, paste.after + paste.replaces
        if not paste.replaces:
            return f"into {self._config}, after line {paste.after}"
        return f"into {self._config}, in place of " + (
            f"line {first}" if first == last else f"lines {first} to {last}"
        )

    def _conclusion(self, fixes: Fixes, result: Result) -> Iterator[str]:
        if fixes.offered:
            if pastes := sum(bool(fix.paste) for fix in fixes.offered):
                which = "one of these" if pastes > 1 else "it"
                advice = f"paste {which}, and make the same change where you export to ship"
                yield self._say("note", advice, "note")
        elif self._found.suggestions:
            yield self._say(
                "note", "none of these was tried, since lowercheck does not edit a script", "note"
            )
        elif fixes.rejected or fixes.untried:
            yield self._say("no fix", "nothing that was tried helps", "fail")
        else:
            yield self._say("no fix", "no remedy fits these findings, so none was tried", "fail")
        if not fixes.offered and any(one.kernel != "none" and not one.accepted for one in result.leftovers):
            yield self._say(
                "help", "`allow` or `lowercheck accept` lets an operator stay on the CPU", "strong"
            )
        if why_not_reproducible(result) is None:
            yield self._say("help", "add --repro DIR for a small script to send with a bug report", "strong")

    def _reproduction(self, made: Reproduction) -> Iterator[str]:
        if made.problem:
            yield self._say("no reproducer", made.problem, "fail")
            return
        script, *tensors = made.files
        yield self._say("reproducer", f"python {shlex.quote(script)}", "pass")
        early = "" if made.minimal else "; it ran out of time, so a higher --time-limit may shrink it further"
        holds = (
            f"your weights and values computed from your inputs, in {tensors[0]}"
            if tensors
            else "operators, sizes and scalar arguments; none of your weights, inputs, paths or module names"
        )
        for label, text in (
            ("size", f"{counted(made.operators_before, 'operator')} to {made.operators:,}{early}"),
            ("checked", "it was run without lowercheck, and fails the same way"),
            ("holds", holds),
        ):
            yield self._terminal.aside(label, text)
