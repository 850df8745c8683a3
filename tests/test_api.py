import pytest

import lowercheck
from lowercheck.cli.progress import Progress


def test_check_returns_the_report(cold):
    report = lowercheck.check(cold.path / "lowercheck.yaml", models="m", targets=["vulkan"])
    assert isinstance(report, lowercheck.Report)
    assert not report.passed
    assert [leftover.op for leftover in report.results[0].leftovers] == ["aten.topk.default"]
    assert {"executorch", "torch", "python"} <= report.versions.keys()


def test_what_the_command_refuses_is_an_exception(cold):
    with pytest.raises(lowercheck.LowercheckError, match="other"):
        lowercheck.check(cold.path, models="other")


def test_a_failure_is_told_before_the_run_ends(repo, function, monkeypatch, capsys):
    monkeypatch.setattr(repo.engine, "_progress", Progress())
    function("x.topk(2).values", "targets: [vulkan, xnnpack]")
    first, last = capsys.readouterr().err.splitlines()
    assert first.endswith("; it fails: `aten.topk.default` stays on the CPU")
    assert "fails" not in last
    function("x.topk(3).values", "targets: [vulkan, xnnpack]\nallow: ['*']")
    assert "fails" not in capsys.readouterr().err
