"""action.yml where no model runs: unsafe events, bad inputs and broken configs."""

import pytest
from tests.github import events
from tests.github.repository import CONFIG, Repository
from tests.github.workflow import Job

from lowercheck.github.sticky import key_for, marker

EARLIER = marker(key_for("lowercheck.yaml", ""), 1) + "✅ an earlier commit passed"


@pytest.fixture
def job_for(github, tmp_path):
    def make(event, payload, config=CONFIG):
        origin = Repository(tmp_path / "origin")
        commit = origin.commit({"lowercheck.yaml": config, "ranker.py": "open('ran', 'w')"})
        return Job(github, tmp_path, event, payload, commit=commit, origin=origin)

    return make


@pytest.mark.parametrize(
    ("event", "payload"),
    [("pull_request_target", events.pull_request()), ("workflow_run", events.workflow_run())],
)
def test_models_do_not_run_beside_secrets(github, job_for, event, payload):
    job = job_for(event, payload).run()
    assert (job.passed, job.outputs["status"], github.requests) == (False, "error", [])
    assert f"does not run models under {event}" in job.commands[0]
    assert not (job.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"mode": "chek"}, "not chek"),
        ({"mode": "comment"}, "runs on workflow_run"),
        ({"mode": "merge"}, "no shard left results"),
        ({"config": "$(touch ran).yaml"}, "$(touch ran).yaml"),
        ({"args": "--no-such-option"}, "in the input `args`"),
    ],
)
def test_a_bad_input_fails_the_job_with_its_cause(job_for, inputs, message):
    job = job_for("push", events.push("0" * 40)).run(**inputs)
    assert not job.passed
    assert message in job.commands[0]
    assert not (job.workspace / "ran").exists()


def test_a_broken_config_replaces_the_earlier_pass_with_its_cause(github, job_for):
    github.add_comment(EARLIER)
    job = job_for("pull_request", events.pull_request(), CONFIG + "    alow: []\n").run()
    assert (job.passed, job.outputs["status"]) == (False, "error")
    for text in (*github.bodies, job.summary):
        assert "not a pass" in text and "lowercheck.yaml:5" in text and "✅" not in text


def test_another_release_than_the_repos_is_checked_only_on_purpose(job_for):
    job = job_for("push", events.push("0" * 40))
    (job.workspace / "poetry.lock").write_text('[[package]]\nname = "executorch"\nversion = "1.0.1"\n')
    assert (job.run().passed, job.outputs["status"]) == (False, "error")
    assert "poetry.lock asks for executorch==1.0.1" in job.summary and "input `python`" in job.commands[0]
    assert not (job.workspace / "ran").exists()

    job.passed, job.log = True, ""
    job.run(python="python", args="--no-such-option")
    assert job.commands[0].startswith("::warning") and "in the input `args`" in job.commands[1]


def test_commenting_can_be_turned_off(github, job_for):
    job = job_for("pull_request", events.pull_request(), "broken").run(comment="false")
    assert (job.outputs["status"], github.requests) == ("error", [])
