import pytest

import lowercheck


def test_check_returns_the_report(cold):
    report = lowercheck.check(cold.path / "lowercheck.yaml", models="m", targets=["vulkan"])
    assert isinstance(report, lowercheck.Report)
    assert not report.passed
    assert [leftover.op for leftover in report.results[0].leftovers] == ["aten.topk.default"]
    assert {"executorch", "torch", "python"} <= report.versions.keys()


def test_what_the_command_refuses_is_an_exception(cold):
    with pytest.raises(lowercheck.LowercheckError, match="other"):
        lowercheck.check(cold.path, models="other")
