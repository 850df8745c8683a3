import subprocess
import sys
from pathlib import Path

import pytest

from lowercheck.config.load import find_config, load_plan
from lowercheck.config.plan import Allow, KnownFailure
from lowercheck.errors import ConfigError

MINIMAL = "targets: [vulkan]\nmodels:\n  m:\n    factory: some:model\n"


def test_pairs_follow_the_config(load, tmp_path):
    plan = load("""
        targets: [vulkan, tosa-fp]
        models:
          b: {factory: models.py:b}
          a:
            factory: package.module:a
            targets: [example, example]
            allow:
              - aten.topk.default
              - {module: 0, count: 2, reason: cheap}
            known_failure: {reason: upstream, stage: lower, pass: P, type: KeyError}
    """)
    assert [(pair.name, pair.line) for pair in plan.pairs] == [
        ("b/vulkan", 3),
        ("b/tosa-fp", 3),
        ("a/example", 4),
    ]
    policy = plan.pairs[2].policy
    assert policy.allow == (
        Allow(op="aten.topk.default", line=8),
        Allow(module="0", count=2, reason="cheap", line=9),
    )
    assert policy.known_failures == (
        KnownFailure(reason="upstream", stage="lower", pass_="P", type="KeyError", line=10),
    )
    assert (plan.baseline, plan.template) == (tmp_path / "lowercheck.baseline.yaml", None)


def test_a_config_as_people_type_it_equals_a_clean_one(load):
    clean = load(
        "\ntargets: [vulkan, tosa-fp]\nmodels: {m: {factory: nets/small.py:f, allow: [a], max_size: 2048}}"
    )
    typed = (
        "x-all: &all {targets: [Vulkan, TOSA_FP]}\r\n"
        "models: {m: {factory: .\\nets\\small.py:f, allow: a, max_size: 2 kib, expect: }}\r\n"
        "<<: *all\r\n"
    )
    assert load(typed.encode("utf-8-sig")) == clean


def test_python_path(load, tmp_path):
    assert load(MINIMAL).python_path == (".",)
    (tmp_path / "src").mkdir()
    assert load(MINIMAL).python_path == (".", "src")
    assert load(MINIMAL + "python_path: nets\\").python_path == ("nets", ".")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("    alow: [a]", "5: unknown key 'alow'; did you mean 'allow'?"),
        ("    targets: [vulcan]", "5: unknown target 'vulcan'; did you mean 'vulkan'?"),
        ("    targets: vulkan, tosa-fp", "5: targets takes a target's name (several go in [brackets])"),
        ("    targets: []", "5: model 'm' has no targets"),
        ("    force_fp16: true", "5: 'force_fp16' does not belong here; put it under 'options:'"),
        ("factory: some:model", "5: 'factory' does not belong here"),
        ("    max_partitions: true", "5: max_partitions takes a whole number from 0, but has true"),
        ("    max_partitions: '2'", "5: max_partitions takes a whole number from 0, but has the text '2'"),
        ("    max_size: 1,5 MB", "5: max_size takes a size"),
        ("    timeout: 0", "5: timeout takes a time"),
        ("    tolerance: {relative: .nan}", "5: relative takes a number"),
        ("    allow: [{reason: why}]", "5: an entry of allow needs 'op' or 'module'"),
        ("    allow: [{}]", "5: an entry of allow needs 'op' or 'module'"),
        ("    known_failure: {stage: lower, type: E}", "5: known_failure needs 'reason'"),
        ("    known_failure: {reason: r, stage: lower}", "5: known_failure needs 'type'"),
        ("    passes: nets/smal.py:P", "5: there is no file 'nets/smal.py'; did you mean 'nets/small.py'?"),
        ("    passes: models.py", "5: passes takes FILE.py:NAME or package.module:NAME"),
        ("    passes: team.passes.Fold", "did you mean 'team.passes:Fold'?"),
        (f"    passes: {'x' * 300}/p.py:P", "5: there is no file"),
        ("    per_target: {tosa-fp: {allow: a}}", "5: 'tosa-fp' is not among the targets of 'm': vulkan"),
        ("  ../up: {factory: a:b}", "5: '../up' cannot name a model"),
        ("  -m: {factory: a:b}", "5: '-m' cannot name a model"),
        ("  NUL: {factory: a:b}", "Windows reserves it"),
        (f"  {'é' * 51}: {{factory: a:b}}", "the limit is 100 bytes"),
        ("  M: {factory: a:b}", "5: the models 'm' and 'M' are too alike"),
        ("baseline: ./lowercheck.yaml", "5: the baseline must be a file of its own"),
        ("template: gone.j2", "5: there is no file 'gone.j2'"),
        ("python_path: [lib]", "5: there is no folder 'lib'"),
    ],
)
def test_mistakes_have_a_line_and_a_cause(refusal, more, message):
    assert message in refusal(MINIMAL + more)


@pytest.mark.parametrize("content", ["", "targets: [vulkan]", "models:", "models: {}", "- a"])
def test_a_config_without_models_is_refused(refusal, content):
    assert refusal(content).startswith("1: ")


def test_too_many_pairs_are_refused(refusal):
    variants = {f"v{number}": {"base": "vulkan"} for number in range(101)}
    models = {f"m{number}": {"factory": "a:b"} for number in range(100)}
    assert "limit of 10,000 pairs" in refusal(
        f"variants: {variants}\ntargets: {list(variants)}\nmodels: {models}"
    )


def test_loading_imports_nothing_heavy(load):
    code = (
        "import pathlib, sys, lowercheck.config.load as load, lowercheck.config.select;"
        "load.load_plan(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, load(MINIMAL).path], text=True).split()
    assert not {"torch", "difflib", "rich", "jinja2"} & set(loaded)


def test_the_config_is_found_upwards_but_not_beyond_the_repository(tmp_path, monkeypatch):
    inner = tmp_path / "repo" / "deep"
    inner.mkdir(parents=True)
    (tmp_path / "lowercheck.yml").write_text(MINIMAL)
    monkeypatch.chdir(inner)
    assert find_config(None) == find_config(Path("../..")) == tmp_path / "lowercheck.yml"
    subprocess.run(["git", "init", "-q", inner.parent], check=True)
    with pytest.raises(ConfigError, match="lowercheck init"):
        find_config(None)
    with pytest.raises(ConfigError, match="there is no config at"):
        find_config(Path("lowercheck.yaml"))


def test_two_spellings_side_by_side_are_ambiguous(tmp_path):
    (tmp_path / "lowercheck.yml").touch()
    (tmp_path / "lowercheck.yaml").touch()
    with pytest.raises(ConfigError, match="both"):
        find_config(tmp_path)


def test_each_config_has_its_own_baseline(tmp_path):
    (tmp_path / "audio.yml").write_text(MINIMAL)
    assert load_plan(tmp_path / "audio.yml").baseline == tmp_path / "audio.baseline.yaml"
