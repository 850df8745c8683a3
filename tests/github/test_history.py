import base64
import os
import subprocess

import pytest
from tests.github.events import merge_group, pull_request, push
from tests.github.repository import Repository, own_environment
from tests.github.server import TOKEN, Answer, Server

from lowercheck.compare.git import find_commit
from lowercheck.github.context import read_context
from lowercheck.github.history import base_commit, fetch_commit


@pytest.fixture
def origin(tmp_path):
    """A pull request that branched from `old`, after which main moved to `new`."""
    origin = Repository(tmp_path / "origin")
    origin.old = origin.commit({"a": "1"})
    origin.head = origin.commit({"b": "1"}, onto=origin.old)
    origin.new = origin.commit({"a": "2"})
    origin.merged = origin.merge(origin.head)
    return origin


@pytest.fixture
def base_of(in_workflow, origin, tmp_path):
    def find(name, payload, commit, depth=1):
        in_workflow(name, payload)
        return base_commit(read_context(os.environ), origin.check_out(commit, tmp_path / "work", depth).path)

    return find


def test_the_base_is_the_merges_first_parent_and_not_the_events_stale_one(origin, base_of):
    assert (
        base_of("pull_request", pull_request(head=origin.head, base=origin.old), origin.merged) == origin.new
    )


@pytest.mark.parametrize("depth", [0, 1])
def test_a_checkout_of_the_branch_itself_has_a_base_only_with_history(origin, base_of, depth):
    found = base_of("pull_request", pull_request(head=origin.head, base=origin.old), origin.head, depth)
    assert found == (None if depth else origin.old)


def test_a_push_is_compared_with_what_it_replaced(origin, base_of):
    assert base_of("push", push(origin.old), origin.new) == origin.old


def test_a_new_branch_has_no_base(origin, base_of):
    assert base_of("push", push("0" * 40), origin.new) is None


def test_a_merge_group_names_its_base(origin, base_of):
    assert base_of("merge_group", merge_group(origin.new), origin.merged) == origin.new


def test_fetching_leaves_a_full_clone_full(origin, tmp_path):
    checkout = origin.check_out(origin.head, tmp_path / "work", depth=0)
    fetch_commit(checkout.path, origin.new, "")
    assert find_commit(checkout.path, origin.new)
    assert checkout.git("rev-parse", "--is-shallow-repository") == "false"


def private_git_server(folder):
    login = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()

    def respond(request):
        if request.headers["Authorization"] != login:
            return Answer(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        cgi = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers["Git-Protocol"],
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": "service=git-upload-pack",
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=request.body, env=own_environment() | cgi
        )
        headers, _, content = output.partition(b"\r\n\r\n")
        return Answer(200, content, dict(line.split(": ", 1) for line in headers.decode().splitlines()))

    return Server(respond)


@pytest.mark.parametrize("is_github", [True, False])
def test_the_token_fetches_from_github_alone_and_is_stored_nowhere(
    github, origin, tmp_path, monkeypatch, is_github
):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    checkout = origin.check_out(origin.merged, tmp_path / "work")
    checkout.git("config", "credential.helper", f"store --file={checkout.path}/.git/logins")
    with private_git_server(tmp_path) as server:
        checkout.git("remote", "set-url", "origin", f"{server.origin}/origin")
        fetch_commit(checkout.path, origin.new, server.origin if is_github else github.origin)
    assert bool(find_commit(checkout.path, origin.new)) is is_github
    files = [file for file in checkout.path.rglob("*") if file.is_file()]
    assert not any(TOKEN.encode() in file.read_bytes() for file in files)
