"""With real repositories and configs. A model here is a file that lists its leftovers."""

import msgspec
import pytest
from tests.policy.builders import SORT, TOPK, fact, left

from lowercheck.compare.against_base import against_base
from lowercheck.compare.git import head_commit
from lowercheck.config.load import load_plan
from lowercheck.errors import LowercheckError
from lowercheck.policy.baseline import read_baseline
from lowercheck.policy.baseline_writing import write_baseline
from lowercheck.policy.recording import updated
from lowercheck.policy.verdicts import judge
from lowercheck.results import Crash, Report


def config(*models, extra=""):
    entries = "".join(f"  {model}: {{factory: '{model}:build'}}\n" for model in models)
    return {"lowercheck.yaml": f"targets: [vulkan]\n{extra}\nmodels:\n{entries}"}


def facts_of(plan, pairs):
    missing = Crash(stage="load", type="FileNotFoundError", message="")
    return [
        fact(*map(left, path.read_text().split()), model=pair.model)
        if (path := plan.root / pair.model).exists()
        else fact(model=pair.model, partitions=None, error=missing)
        for pair in pairs
    ]


def check(repo, base=None, only=None):
    plan = load_plan(repo.config)
    baseline = read_baseline(plan.baseline)
    pairs = [pair for pair in plan.pairs if only in (None, pair.model)]

    def check_head():
        results, notes = judge(plan, facts_of(plan, pairs), baseline)
        others = [pair.name for pair in plan.pairs if pair not in pairs]
        return Report(results=results, notes=notes, commit=head_commit(repo.root), not_checked=others)

    if base is None:
        return check_head()
    return against_base(str(base), plan, check_head, lambda _, plan, pairs: facts_of(plan, pairs))


def save(report, path):
    path.write_bytes(msgspec.json.encode(report))
    return path


def test_a_revision_is_judged_by_its_own_settings(repo):
    base = repo.commit(config("a", "b", "gone") | {"a": "", "b": "", "gone": ""})
    repo.write(config("a", "b", "new") | {"a": SORT, "new": ""})
    plan = load_plan(repo.config)
    write_baseline(plan.baseline, updated(read_baseline(plan.baseline), plan, facts_of(plan, plan.pairs))[0])

    report = check(repo, "HEAD")
    assert (report.passed, report.comparison.base, report.comparison.source) == (True, base, "lowered")
    changes = report.comparison.changes
    assert [(one.model, one.kind) for one in changes] == [
        ("a", "changed"),
        ("new", "added"),
        ("gone", "dropped"),
    ]
    assert changes[0].newly_accepted == [f"1 call of {SORT}, by the baseline"]
    assert [one.model for one in check(repo, "HEAD", only="b").comparison.changes] == ["gone"]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, "it has no lowercheck.yaml"),
        ({"lowercheck.yaml": "modles: 1"}, "its settings are broken: lowercheck.yaml:1: unknown key"),
        (
            config("a") | {"lowercheck.baseline.yaml": "["},
            "its settings are broken: lowercheck.baseline.yaml:",
        ),
    ],
)
def test_a_broken_base_is_stated_and_does_not_block(repo, files, problem):
    repo.commit(files)
    repo.write(config("a") | {"a": "", "lowercheck.baseline.yaml": ""})
    report = check(repo, "HEAD")
    assert report.passed
    assert report.comparison.problem.startswith(problem)


def test_a_base_that_needs_an_untracked_file_is_noted(repo):
    repo.commit(config("a"))
    repo.write({"a": ""})
    assert "could not be built at the base (a/vulkan: FileNotFoundError)" in check(repo, "HEAD").notes[0]


def without_settings(report):
    for result in report.results:
        result.settings = None
    return report


@pytest.mark.parametrize("age", [lambda report: report, without_settings])
def test_saved_results_are_compared_along_with_their_settings(repo, tmp_path, age):
    base = repo.commit(config("a", extra="max_partitions: 1") | {"a": ""})
    saved = save(age(check(repo)), tmp_path / "base.json")
    repo.commit(config("a") | {"a": TOPK})
    comparison = check(repo, saved).comparison
    (change,) = comparison.changes
    assert (comparison.base, comparison.source, change.new_leftovers[0].op) == (base, "saved", TOPK)
    assert change.newly_accepted == ["no `max_partitions`, which was 1"]


def test_results_saved_from_uncommitted_files_equal_themselves(repo, tmp_path):
    repo.commit(config("a") | {"a": SORT})
    repo.write(config("a", extra="allow: sort"))
    assert check(repo, save(check(repo), tmp_path / "base.json")).comparison.changes == []


def test_what_saved_results_cannot_show_is_noted(repo, tmp_path):
    repo.commit(config("a", "b") | {"a": "", "b": ""})
    partial = msgspec.structs.replace(without_settings(check(repo, only="a")), commit="1" * 40)
    report = check(repo, save(partial, tmp_path / "base.json"))
    assert report.comparison.uncompared == ["b/vulkan"] and "only the results" in report.notes[0]


@pytest.mark.parametrize("given", ["typo", "lowercheck.yaml"])
def test_a_wrong_base_is_an_error_before_anything_is_lowered(repo, monkeypatch, given):
    repo.commit(config("a"))
    monkeypatch.chdir(repo.root)
    plan = load_plan(repo.config)
    with pytest.raises(LowercheckError, match=given):
        against_base(given, plan, pytest.fail, pytest.fail)
