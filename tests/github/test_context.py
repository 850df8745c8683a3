import os

import pytest
from tests.github.events import FORK, HEAD, HOME, pull_request, workflow_run

from lowercheck.errors import LowercheckError
from lowercheck.github.context import read_context


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("", "https://github.com"),
        ("https://git.example/api/v3/", "https://git.example"),
        ("https://api.team.ghe.example", "https://team.ghe.example"),
    ],
)
def test_links_follow_the_api_when_no_server_is_named(api, site):
    context = read_context({"GITHUB_API_URL": api, "GITHUB_REPOSITORY": "a/b"})
    assert context.blob_url(HEAD) == f"{site}/a/b/blob/{HEAD}"


@pytest.mark.parametrize("commit", [None, "main", "../../other/repo/blob/main", "0" * 40, HEAD + ")"])
def test_only_a_commit_id_makes_a_link(commit):
    assert read_context({}).blob_url(commit) is None


def test_under_workflow_run_the_run_is_the_one_that_checked(in_workflow):
    in_workflow("workflow_run", workflow_run(run=100), run=555)
    assert read_context(os.environ).run == 100


@pytest.mark.parametrize(("source", "expected"), [(HOME, False), (FORK, True), (None, True)])
def test_a_deleted_fork_is_still_a_fork(in_workflow, source, expected):
    in_workflow("pull_request", pull_request(source=source))
    assert read_context(os.environ).is_from_fork is expected


def test_a_damaged_event_is_named(tmp_path):
    (tmp_path / "event.json").write_text("{")
    with pytest.raises(LowercheckError, match="GITHUB_EVENT_PATH"):
        read_context({"GITHUB_EVENT_PATH": str(tmp_path / "event.json")})
