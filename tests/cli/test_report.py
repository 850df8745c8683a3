"""`lowercheck report`, and the output options that it shares with `check`."""

import json
import subprocess
import sys

import pytest
from tests.report.rendered import commands
from tests.report.samples import compared, leftover, report, result

from lowercheck.cli.main import run
from lowercheck.report.document import render_json
from lowercheck.results import Change, Delta, Shard


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    saved = {
        "pass": report(result()),
        "fail": report(result(leftover(reason="##[error]é"))),
        "same": compared(result()),
        "slower": compared(
            result(),
            changes=[Change(model="detector", target="vulkan", deltas={"cycles": Delta(base=100, head=200)})],
        ),
        "no-base": compared(result(), problem="it has no config"),
        "part": compared(result(), uncompared=["detector/vulkan"]),
        "one": report(result(model="a"), shard=Shard(index=1, count=2, plan="p")),
        "two": report(result(leftover(), model="b"), shard=Shard(index=2, count=2, plan="p")),
    }
    for name, content in saved.items():
        (tmp_path / f"{name}.json").write_text(render_json(content), encoding="utf-8")
    return lambda *args: (run(["report", *args]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("format", "start"), [("text", "error:"), ("json", "{"), ("Markdown", "### ❌"), ("html", "<!DOCTYPE")]
)
def test_standard_output_holds_the_report_alone(command, format, start):
    status, out, err = command("fail.json", "--format", format)
    assert (status, err) == (1, "") and out.startswith(start) and commands(out) == []
    assert command("fail.json", "--format", format, "--output", "-") == (status, out, err)
    assert command("pass.json", "--format", format)[0] == 0


def test_json_goes_through_unchanged(command, tmp_path):
    out = command("fail.json", "--format", "json")[1]
    assert out == (tmp_path / "fail.json").read_text(encoding="utf-8")
    assert json.loads(out)["results"][0]["leftovers"][0]["reason"] == "##[error]é"


def test_shards_merge_and_a_missing_one_is_no_pass(command):
    status, out, _ = command("two.json", "one.json")
    assert status == 1 and "1 of 2 pairs failed" in out
    status, out, err = command("one.json")
    assert (status, out) == (2, "") and "shard" in err


def test_a_file_gets_the_format_and_the_terminal_the_text(command, tmp_path):
    assert command("pass.json", "--format", "html", "--output", "new/page.html") == command("pass.json")
    assert (tmp_path / "new/page.html").read_text(encoding="utf-8").startswith("<!DOCTYPE")


def test_a_file_that_cannot_be_written_does_not_lose_the_verdict(command):
    status, out, err = command("fail.json", "--output", "pass.json/report.txt")
    assert status == 2 and "1 of 1 pair failed" in out and "cannot write" in err


def test_colour_follows_the_environment_and_stays_out_of_files(command, monkeypatch, tmp_path):
    assert "\x1b" not in command("pass.json")[1]
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b" in command("pass.json", "--output", "out.txt")[1]
    assert b"\x1b" not in (tmp_path / "out.txt").read_bytes()
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in command("pass.json")[1]


def test_a_template(command, tmp_path):
    (tmp_path / "ours.j2").write_text("Ours: {{ verdict }}")
    (tmp_path / "broken.j2").write_text("{{ nothing }}")
    assert command("pass.json", "--format", "markdown", "--template", "ours.j2")[1] == "Ours: 1 pair passed\n"
    status, out, err = command("pass.json", "--format", "markdown", "--template", "broken.j2")
    assert (status, out) == (2, "") and err.startswith("error: broken.j2:1: ")
    assert "needs --format markdown" in command("pass.json", "--template", "ours.j2")[2]


def test_unusable_files_are_named(command, tmp_path):
    (tmp_path / "text.json").write_text("1 pair passed")
    for name in ("text.json", "missing.json"):
        status, out, err = command(name)
        assert (status, out) == (2, "") and name in err and "bug" not in err


def test_the_text_report_imports_nothing_heavy(command):
    script = (
        "import sys; from lowercheck.cli.main import run; run(['report', 'pass.json']);"
        "print({'torch', 'jinja2', 'rich', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("same", None),
        ("slower", "worse than its base"),
        *((name, "could not be fully compared") for name in ("no-base", "part", "pass")),
    ],
)
def test_fail_on_worse_passes_only_what_is_known_to_be_no_worse(command, name, words):
    assert command(f"{name}.json")[0] == 0
    status, out, _ = command(f"{name}.json", "--fail-on", "worse", "--output", "gated.json")
    assert status == bool(words) and (words or "passed") in out
    assert command("gated.json")[0] == status
