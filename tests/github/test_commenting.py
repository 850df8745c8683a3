"""`mode: comment`, whose results cannot be trusted."""

import pytest
from tests.github import events
from tests.github.server import zipped
from tests.github.workflow import Job
from tests.report import samples

from lowercheck.github.sticky import key_for, marker
from lowercheck.report.document import render_json
from lowercheck.results import Shard

KEY = key_for("lowercheck.yaml", "")
EARLIER = marker(KEY, 1) + "✅ an earlier commit passed"


@pytest.fixture
def relay(github, tmp_path):
    def run(results, **fields):
        github.pulls = [events.pull(source=events.FORK)]
        github.add_artifact(100, KEY, zipped({"results.json": results}))
        return Job(github, tmp_path, "workflow_run", events.workflow_run(**fields), run=200).run(
            mode="comment"
        )

    return run


def test_a_forks_results_stay_text_and_cannot_choose_their_comment(github, relay):
    other = github.add_comment(marker(key_for("audio.yaml", ""), 1) + "another config")["body"]
    report = samples.everything("@team\n::add-mask::x ##[error]y <img src=x> [link](/elsewhere)")
    report.config = "audio.yaml"
    job = relay(render_json(report))
    assert (job.passed, job.commands) == (True, [])
    assert github.bodies[0] == other
    assert github.bodies[1].startswith(marker(KEY, 100))


@pytest.mark.parametrize(
    "results",
    [
        '{"schema": 1, "results": "\\n::add-mask::x"',
        render_json(samples.report(samples.result(samples.leftover(), status="pass"))),
        render_json(samples.report(samples.result(), shard=Shard(index=1, count=2, plan="p"))),
    ],
    ids=["damaged", "a pass with a leftover", "one shard of two"],
)
def test_a_forks_unusable_results_are_not_a_pass(github, relay, results):
    github.add_comment(EARLIER)
    job = relay(results)
    assert (job.passed, len(job.commands)) == (False, 1)
    assert "not a pass" in github.bodies[0]


def test_a_forks_run_for_an_earlier_commit_posts_nothing(github, relay):
    job = relay(render_json(samples.report(samples.result())), head="3c" * 20)
    assert (job.passed, github.writes) == (True, [])
