import json

import pytest
from tests.explain.conftest import explainer  # noqa: F401

from lowercheck.cli.main import run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["detecter"], "did you mean 'detector'"),
        (["detector", "--target", "tosa-fp"], "no model has the target"),
        (["detector", "--with-weights"], "needs --repro"),
        (["detector", "--time-limit", "-1"], "--time-limit"),
        (["detector", "--repro", "lowercheck.yaml"], "is a file"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, monkeypatch, capsys, arguments, words):
    (tmp_path / "lowercheck.yaml").write_text("models: {detector: {factory: 'm:build', targets: vulkan}}")
    monkeypatch.chdir(tmp_path)
    assert run(["explain", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_the_command_prints_text_or_json_and_exits_as_check_does(repo, explainer):  # noqa: F811
    explainer("return x.sort().values", "vulkan").find_fixes(300)  # fills the cache
    text = repo.command("explain", "secret")
    assert text.returncode == 1
    assert "no fix: nothing that was tried helps" in text.stdout
    assert "trying decomposing aten.sort.default" in text.stderr
    (found,) = json.loads(repo.command("explain", "secret", "--format", "json").stdout)["explanations"]
    assert found["fixes"]["rejected"][0]["remedies"] == ["decomposing aten.sort.default"]
