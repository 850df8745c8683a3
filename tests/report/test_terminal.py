import re

from hypothesis import given
from tests.report.rendered import commands, seeded, texts
from tests.report.samples import RMS_NORM, SCALARS, crashed, everything, leftover, report, result

from lowercheck.report.terminal import render_text
from lowercheck.results import Crash, Estimates, Finding, PassRun

FAILURE = """\
error: detector on vulkan: `aten.sort.default` stays on the CPU
  --> models/detector.py:41
   |
41 | scores = torch.sort(x).values
   |
   = why: no operator implementation
   = tensors: float32[2, 16]
   = from: sort
   = module: head
   = library: lib/layers.py:7
   = help: lowercheck explain detector --target vulkan

      model     target  partitions  delegated  leftovers  numbers  evidence  size
fail  detector  vulkan  1           97% of 41  1          match    ran       12.3 kB

detector on vulkan: rms_norm fused once

1 of 1 pair failed (executorch 1.6.0)
"""


def test_a_failure():
    one = leftover(tensors="float32[2, 16]", call="sort", library_file="lib/layers.py", library_line=7)
    assert render_text(report(result(one, rewrites=[SCALARS, RMS_NORM]))) == FAILURE


def test_success_is_a_few_lines():
    lines = render_text(report(result(leftover(accepted=True), cached=True))).splitlines()
    assert len(lines) == 4 and lines[-1] == "1 pair passed (executorch 1.6.0, 1 from the cache)"


def test_a_crash_gives_its_lines_and_its_whole_log_path():
    log = "folder/" * 40 + "1.log"
    error = Crash(stage="emit", pass_="ToOutVarPass", type="ValueError", message="first\nsecond", log=log)
    assert render_text(report(crashed(error=error, status="pass", known_failure="upstream"))).startswith(
        "known failure: llama on vulkan: emitting the program failed in `ToOutVarPass`\n"
        f"   = why: ValueError: first\n          second\n   = known: upstream\n   = log: {log}\n"
    )


def test_notes_and_estimates_fail_nothing():
    note = Finding(level="note", kind="layout-copies", message="2 pairs of layout copies undo each other")
    text = render_text(report(result(findings=[note], estimates=Estimates(sram_bytes=2000, cycles=1500))))
    assert "note: detector on vulkan: 2 pairs of layout copies" in text and "error" not in text
    assert "Vela estimates: detector on vulkan: 2.0 kB SRAM, 1,500 cycles" in text


def test_verbose_adds_rewrites_idle_passes_and_accepted_leftovers():
    pair = result(leftover(accepted=True), rewrites=[SCALARS], passes=[PassRun(name="Idle", stage="edge")])
    for part in ("2 constants added", "changed nothing: Idle", "accepted: detector", "1.5 kB cross"):
        assert part in render_text(report(pair), verbose=True) and part not in render_text(report(pair))


def test_colour_changes_nothing_else():
    coloured = render_text(everything("word"), color=True, verbose=True)
    assert "\x1b[1;31m" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == render_text(everything("word"), verbose=True)


@seeded(100)
@given(texts)
def test_text_from_a_model_controls_neither_the_terminal_nor_the_runner(text):
    shown = render_text(everything(text), verbose=True)
    assert shown.replace("\n", "").isprintable() and commands(shown) == []
