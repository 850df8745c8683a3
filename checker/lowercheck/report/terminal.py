"""The report for a terminal or a log: findings, then the table, then the verdict, where the eye lands."""

import textwrap
from collections.abc import Iterator

from lowercheck.policy.costs import boundary_bytes
from lowercheck.policy.leftovers import KERNEL
from lowercheck.policy.phrases import counted, one_line, pair_name, size, tally
from lowercheck.policy.quality import against_float_model
from lowercheck.policy.rewrites import kind_of
from lowercheck.report import changes, rewrites, summary
from lowercheck.report.findings import Diagnostic, report_findings
from lowercheck.report.links import path_of
from lowercheck.report.text import plain, without_commands
from lowercheck.results import SERIOUS, Located, Report, Result

_STYLES = {
    **dict.fromkeys(("error", "fail", "worse", "mismatch", "failed"), "1;31"),
    **dict.fromkeys(("warning", "known", "look", "skipped", "not run"), "1;33"),
    **dict.fromkeys(("pass", "better"), "1;32"),
    **dict.fromkeys(("note", "accepted", "gutter"), "1;34"),
    "strong": "1",
    "quiet": "2",
}
_LEVELS = {"known": "known failure"}
_COLUMNS = ("partitions", "delegated", "leftovers", "numbers", "evidence", "size")
_LONGEST_LINE = 2000


def render_text(
    report: Report, *, color: bool = False, verbose: bool = False, config: str | None = None
) -> str:
    """`config` is the config's path from the reader's folder; by default that is the repository's root."""
    terminal = Terminal(report, color, verbose, config or report.config)
    paragraphs = ("\n".join(lines) for lines in terminal.paragraphs())
    return without_commands("\n\n".join(filter(None, paragraphs)) + "\n")


class Terminal:
    def __init__(self, report: Report, color: bool, verbose: bool, config: str) -> None:
        self.report, self.color, self.verbose, self.config = report, color, verbose, config

    def paint(self, text: str, style: str = "") -> str:
        """All text passes through here, so that none can move the cursor or start a line."""
        text = one_line(text, _LONGEST_LINE)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.color and style in _STYLES and text else text

    def say(self, label: str, text: str, style: str) -> str:
        return f"{self.paint(label + ':', style)} {self.paint(text)}"

    def aside(self, label: str, text: str, margin: str = "  ") -> str:
        return f"{margin} {self.paint('=', 'gutter')} {self.say(label, text, 'strong')}"

    def paragraphs(self) -> Iterator[Iterator[str]]:
        findings = report_findings(self.report)
        if self.verbose:
            yield from map(self.pair_in_depth, self.report.results)
        for finding in findings:
            if finding.level in SERIOUS or (self.verbose and finding.level == "accepted"):
                yield self.finding(finding)
        yield self.table()
        yield self.stories()
        pair_changes = changes.pair_changes(self.report)
        yield self.changes(pair_changes)
        yield self.remarks(findings)
        yield self.verdict(changes.overall(self.report, pair_changes))

    def finding(self, finding: Diagnostic) -> Iterator[str]:
        level = self.paint(_LEVELS.get(finding.level, finding.level) + ":", finding.level)
        title = self.paint(f"{plain(finding.subject)}: {finding.title}", "strong")
        yield f"{level} {title}" + (" " + self.paint("(new)", "look") if finding.new else "")
        place = finding.place or Located()
        margin = " " * max(len(str(place.line or "")), 2)
        if place.file:
            yield f"{margin}{self.paint('-->', 'gutter')} {self.paint(path_of(self.config, place))}"
        if place.code:
            bar = self.paint("|", "gutter")
            number = self.paint(str(place.line or "").rjust(len(margin)), "gutter")
            yield from (
                f"{margin} {bar}",
                f"{number} {bar} {self.paint(place.code.strip())}",
                f"{margin} {bar}",
            )
        details = (*finding.why, *finding.details, *finding.logs)
        asides = [self.aside(label, plain(text), margin) for label, text in details]
        excerpt = [f"{margin}        {self.paint(line)}" for line in finding.excerpt]
        yield from (*asides[:1], *excerpt, *asides[1:])
        if command := finding.command(self.config):
            yield self.aside("help", command, margin)

    def table(self) -> Iterator[str]:
        if not self.report.results:
            return
        rows = [[(name, "quiet") for name in ("", "model", "target", *_COLUMNS)]]  # each text with its style
        for result in self.report.results:
            row = summary.figures(result)
            names = [(one_line(name, 120), "") for name in (result.model, result.target)]
            figures = [(getattr(row, name), row.numbers if name == "numbers" else "") for name in _COLUMNS]
            rows.append([(row.status, row.status), *names, *figures])
        widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        widths[-1] = 0
        for cells in rows:
            padded = zip(cells, widths, strict=True)
            yield "  ".join(self.paint(text.ljust(width), style) for (text, style), width in padded)

    def stories(self) -> Iterator[str]:
        for result in rewrites.pairs_with_no_base(self.report):
            yield self.say(f"{result.model} on {result.target}", plain(rewrites.story(result)), "quiet")

    def changes(self, pair_changes: list[changes.PairChange]) -> Iterator[str]:
        if self.report.comparison:
            yield self.say("base", plain(changes.basis(self.report, self.report.comparison)), "strong")
        for change in pair_changes:
            yield self.say(change.label, f"{change.model} on {change.target}", change.trend)
            for effect in change.effects:
                place = effect.place
                where = f" at {path_of(self.config, place)}" if place and place.file else ""
                yield "  " + self.paint(plain(effect.text) + where)

    def remarks(self, findings: list[Diagnostic]) -> Iterator[str]:
        for result in self.report.results:
            if estimates := summary.figures(result).estimates:
                yield self.say("Vela estimates", f"{result.model} on {result.target}: {estimates}", "note")
            if (quality := result.numerics.quality) and quality.quantized and result.status == "pass":
                text = f"{result.model} on {result.target}: {plain(against_float_model(quality))}"
                yield self.say("quantised", text, "note")
        for finding in findings:
            subject = plain(finding.subject)
            if finding.level == "note":
                yield self.say("note", f"{subject}: {finding.title}", "note")
            elif finding.level == "accepted" and not self.verbose:
                for label, text in finding.why:
                    if label == KERNEL:
                        yield self.say("note", f"{subject}: {text}", "note")
        for note in self.report.notes:
            yield self.say("note", note, "note")
        for sentence in summary.unchecked(self.report):
            yield self.say("not checked", plain(sentence), "skipped")

    def verdict(self, overall: str | None) -> Iterator[str]:
        words = summary.verdict(self.report) + (f"; {overall}" if overall else "")
        cached = sum(result.cached for result in self.report.results)
        versions = self.report.versions.items()
        asides = [f"{name} {version}" for name, version in versions if self.verbose or name == "executorch"]
        if cached:
            asides.append(f"{cached:,} from the cache")
        aside = " " + self.paint(f"({', '.join(asides)})", "quiet") if asides else ""
        yield self.paint(words, "pass" if self.report.passed else "fail") + aside

    def pair_in_depth(self, result: Result) -> Iterator[str]:
        yield self.paint(pair_name(result), "strong")
        crossing = boundary_bytes(result)
        facts = [
            *summary.measurements(result),
            f"{size(crossing)} cross the delegates' boundaries" if crossing else "",
            f"outside the delegates by design: {tally(result.harmless, 8)}" if result.harmless else "",
        ]
        yield from ("  " + self.paint(plain(fact)) for fact in facts if fact)
        for rewrite in rewrites.ranked(result.rewrites):
            about = plain(f"({kind_of(rewrite)}; {rewrites.origin(rewrite)})")
            yield f"  {self.paint(rewrite.name, 'note')} {self.paint(about, 'quiet')}"
            yield "    " + self.paint(plain(rewrites.effect(rewrite, 20)))
        if idle := rewrites.idle_passes(result):
            text = "changed nothing: " + ", ".join(one_line(name) for name in idle)
            yield from ("  " + self.paint(line, "quiet") for line in textwrap.wrap(text, 110))
        elif result.unchanged_passes:
            yield "  " + self.paint(
                f"{counted(result.unchanged_passes, 'pass run')} changed nothing", "quiet"
            )
