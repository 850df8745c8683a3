"""`lowercheck comment`."""

import subprocess
import sys
from pathlib import Path

import pytest
from tests.github.events import FORK, HEAD, pull, pull_request, push, workflow_run
from tests.github.server import REPOSITORY, TOKEN
from tests.report import samples

from lowercheck.cli.main import run
from lowercheck.report.document import render_json
from lowercheck.results import Shard

PASSING = samples.report(samples.result(), commit=HEAD)
FAILING = samples.report(samples.result(samples.leftover()), commit=HEAD)
TEMPLATE = '{% extends "comment.md.j2" %}{% block footer %}Ask the runtime team.{% endblock %}'


@pytest.fixture(autouse=True)
def _in_a_pull_request(tmp_path, monkeypatch, in_workflow):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    in_workflow("pull_request", pull_request())


def save(report, name="results.json"):
    Path(name).write_text(render_json(report), "utf-8")
    return name


def comment(report, *args):
    return run(["comment", save(report), *args])


def give_the_config_a_template(text):
    Path("team.j2").write_text(text)
    Path("lowercheck.yaml").write_text("template: team.j2\ntargets: [vulkan]\nmodels: {a: {factory: a:b}}\n")


def test_it_posts_links_and_edits_and_its_status_is_the_verdict(github):
    assert comment(FAILING) == 1
    assert f"{github.origin}/{REPOSITORY}/blob/{HEAD}/models/detector.py#L41" in github.bodies[0]
    assert comment(PASSING) == 0
    assert github.writes == ["POST", "PATCH"]
    assert "aten.sort" not in github.bodies[0]


def test_a_second_attempt_with_the_same_results_sends_nothing(github, monkeypatch):
    comment(FAILING)
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")
    comment(FAILING)
    assert github.writes == ["POST"]


def test_each_config_and_each_name_has_its_own_comment(github):
    for _ in range(2):
        comment(PASSING)
        comment(PASSING, "--name", "nightly")
        comment(samples.report(samples.result(), config="audio/lowercheck.yaml"))
    assert github.writes == ["POST"] * 3


def test_it_imports_no_torch(github):
    command = [sys.executable, "-X", "importtime", "-m", "lowercheck", "comment", save(PASSING)]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, done.stdout, len(github.comments)) == (0, "", 1)
    assert imported & {"requests", "torch", "executorch"} == {"requests"}


def test_results_of_any_size_are_posted(github):
    assert comment(samples.large(60, 20)) == 1
    assert 30_000 < len(github.bodies[0].encode()) <= 65_536


@pytest.mark.parametrize(("report", "verdict"), [(PASSING, 0), (FAILING, 1)])
@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ("read_only", "The token needs `pull-requests: write`."),
        ("locked", "because issue is locked.\n"),
        ("wrong", "401: Bad credentials"),
        ("", "there is no token in GITHUB_TOKEN"),
    ],
)
def test_failing_to_post_never_changes_the_verdict(
    github, monkeypatch, capsys, report, verdict, obstacle, message
):
    if obstacle in ("read_only", "locked"):
        setattr(github, obstacle, True)
    else:
        monkeypatch.setenv("GITHUB_TOKEN", obstacle)
    assert comment(report) == verdict
    said = capsys.readouterr().err
    assert said.startswith("::warning title=lowercheck::the comment was not posted")
    assert message in said


def test_a_fork_is_told_how_it_gets_a_comment(github, in_workflow, capsys):
    in_workflow("pull_request", pull_request(source=FORK))
    github.read_only = True
    assert comment(PASSING) == 0
    assert "`mode: comment`" in capsys.readouterr().err


def test_a_push_has_nothing_to_comment_on(github, in_workflow):
    in_workflow("push", push(HEAD))
    assert (comment(FAILING), github.requests) == (1, [])


def test_outside_a_workflow_the_pull_request_must_be_named(github, monkeypatch, capsys):
    for name in ("GITHUB_ACTIONS", "GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_RUN_ID", "GITHUB_TOKEN"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    assert comment(PASSING) == 2
    assert "--pr" in capsys.readouterr().err
    assert (comment(PASSING, "--pr", "7"), len(github.comments)) == (0, 1)


def test_a_repository_must_be_owner_and_name(github, capsys):
    assert comment(PASSING, "--repo", "models") == 2
    assert "not OWNER/NAME" in capsys.readouterr().err


def test_shards_make_one_comment_and_a_missing_one_makes_none(github):
    files = [
        save(
            samples.report(samples.result(model=f"m{at}"), shard=Shard(index=at, count=2, plan="p")), f"{at}"
        )
        for at in (1, 2)
    ]
    assert (run(["comment", files[0]]), github.writes) == (2, [])
    assert run(["comment", *files]) == 0
    (body,) = github.bodies
    assert "`m1`" in body and "`m2`" in body


def test_an_error_that_quotes_a_file_stays_one_workflow_command(capsys):
    assert run(["comment", "missing\n::add-mask::x"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("::error title=lowercheck::cannot read missing%0A")


def test_the_configs_template_is_used(github):
    give_the_config_a_template(TEMPLATE)
    comment(PASSING)
    assert github.bodies[0].endswith("Ask the runtime team.")


def test_a_broken_template_gives_a_warning_and_the_built_in_comment(github, capsys):
    give_the_config_a_template("{{ no_such_name }}")
    assert comment(FAILING) == 1
    assert "team.j2:1" in capsys.readouterr().err
    assert "aten.sort.default" in github.bodies[0]


def test_a_forks_results_do_not_choose_the_template(github, in_workflow):
    give_the_config_a_template(TEMPLATE)
    in_workflow("workflow_run", workflow_run())
    github.pulls = [pull(source=FORK)]
    comment(PASSING)
    assert "Ask the runtime team." not in github.bodies[0]
