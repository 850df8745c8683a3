import re

from hypothesis import given
from tests.report.rendered import seeded, texts
from tests.report.samples import crashed, everything, large, leftover, report, result

from lowercheck.report.annotations import render_annotations
from lowercheck.results import Crash, Finding


def test_a_finding_goes_beside_its_line():
    pair = result(leftover(file="a,b.py", reason="100% wrong"))
    assert render_annotations(report(pair, config="app/lowercheck.yaml")) == (
        "::error file=app/a%2Cb.py,line=41,title=lowercheck%3A detector on vulkan::"
        "aten.sort.default stays on the CPU%0Awhy: 100%25 wrong%0Amodule: head%0A"
        "help: lowercheck explain detector --target vulkan --config app/lowercheck.yaml\n"
    )


def test_a_finding_without_a_line_in_the_repository_goes_to_the_config():
    budget = result(status="fail", findings=[Finding(level="error", kind="size", message="too large")])
    for pair in (budget, result(leftover(file="../outside.py"))):
        assert render_annotations(report(pair)).startswith("::error file=lowercheck.yaml,title=")


def test_a_known_failure_warns_without_its_log_and_an_accepted_leftover_is_silent():
    error = Crash(stage="lower", type="E", message="a\nb", log="cache/1.log")
    known = crashed(status="pass", known_failure="upstream", error=error)
    (line,) = render_annotations(report(known, result(leftover(accepted=True)))).splitlines()
    assert line.startswith("::warning ") and "%0Ab" in line and "1.log" not in line


def test_what_github_would_drop_is_counted():
    assert "more finding" not in render_annotations(large(10, 1))
    lines = render_annotations(large(11, 1)).splitlines()
    assert len(lines) == 10 and lines[-1].endswith("has 2 more findings.")


@seeded(80)
@given(texts)
def test_text_from_a_model_adds_no_command_or_property(text):
    lines = render_annotations(everything(text * 30)).splitlines()
    assert len(lines) == len(render_annotations(everything("word")).splitlines())
    for line in lines:
        parts = re.fullmatch(r"::(?:error|warning) (?:file=[^,:]*,)?(?:line=\d+,)?title=[^,:]*::(.*)", line)
        assert parts and "##[" not in line and len(re.sub("%..", "%", parts[1])) <= 4096
