import os

import pytest
from tests.github.events import FORK, pull, pull_request, push, workflow_run
from tests.github.server import PULL

from lowercheck.github.client import GitHubError
from lowercheck.github.context import read_context
from lowercheck.github.pulls import find_pull_request


@pytest.fixture
def find(client, in_workflow):
    def under(name, payload):
        in_workflow(name, payload)
        return find_pull_request(client, read_context(os.environ))

    return under


def test_a_pull_request_event_names_it_and_a_push_has_none(github, find):
    assert find("pull_request", pull_request()) == PULL
    assert find("push", push("0" * 40)) is None
    assert github.requests == []


def test_a_forks_run_is_matched_by_branch_commit_and_repository(github, find):
    sibling = FORK | {"id": 3}
    github.pulls = [pull(number=1), pull(source=sibling, number=2), pull(source=FORK)]
    assert find("workflow_run", workflow_run(pull_requests=[{"number": 1}])) == PULL


@pytest.mark.parametrize("fields", [{"head": "3c" * 20}, {"event": "push"}, {"head_repository": None}])
def test_a_run_that_is_not_for_the_latest_commit_has_no_pull_request(github, find, fields):
    github.pulls = [pull(source=FORK)]
    assert find("workflow_run", workflow_run(**fields)) is None


def test_one_branch_with_two_pull_requests_is_not_guessed_at(github, find):
    github.pulls = [pull(source=FORK), pull(source=FORK, number=8)]
    with pytest.raises(GitHubError, match="7, 8"):
        find("workflow_run", workflow_run())
