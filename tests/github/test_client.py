import time

import pytest
from tests.github.server import HANG_UP, NOT_ACCESSIBLE, THREAD, TOKEN, Answer

from lowercheck.github.client import ATTEMPTS, Client, GitHubError, TransientError


def test_requests_keep_the_enterprise_path_and_carry_the_headers_that_github_asks_for(github):
    assert Client(github.api_url + "/", TOKEN + "\n").get(THREAD, list) == []
    (request,) = github.requests
    assert request.path == f"/api/v3{THREAD}"
    assert request.headers["Accept"] == "application/vnd.github+json"
    assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
    assert request.headers["User-Agent"].startswith("lowercheck/")


def test_a_netrc_does_not_replace_the_token(client, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert client.get(THREAD, list) == []


@pytest.mark.parametrize(("token", "message"), [("", "no token"), ("sec\nret", "^the token is not valid$")])
def test_an_unusable_token_is_refused_without_being_quoted(github, token, message):
    with pytest.raises(GitHubError, match=message):
        Client(github.api_url, token)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer(403, {}, {"Retry-After": "7"}), [7, 7]),
        (Answer(429, {}, {"Retry-After": "7"}), [7, 7]),
        (Answer(403, {"message": "You have exceeded a secondary rate limit."}), [60, 120]),
        (Answer(429), [60, 120]),
        (Answer(502, b"<html>"), [1, 2]),
        (HANG_UP, [1, 2]),
    ],
)
def test_a_read_waits_as_told_and_tries_again(github, client, waits, answer, expected):
    github.fail("GET", answer, times=2)
    assert client.get(THREAD, list) == []
    assert waits == expected


def spent_limit(seconds):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
    return Answer(403, {"message": "API rate limit exceeded"}, headers)


def test_a_spent_rate_limit_is_waited_out(github, client, waits):
    github.fail("GET", spent_limit(200))
    assert client.get(THREAD, list) == []
    assert waits == [pytest.approx(200, abs=30)]


def test_an_hour_is_too_long_to_wait(github, client, waits):
    github.fail("GET", spent_limit(3600))
    with pytest.raises(GitHubError, match="rate limit"):
        client.get(THREAD, list)
    assert waits == []


def test_a_missing_permission_is_not_a_rate_limit(github, client, waits):
    github.fail(
        "GET", Answer(403, NOT_ACCESSIBLE, {"X-RateLimit-Remaining": "999", "X-RateLimit-Reset": "1"})
    )
    with pytest.raises(GitHubError, match="403: Resource not accessible") as caught:
        client.get(THREAD, list)
    assert (caught.value.status, waits) == (403, [])


def test_a_server_that_keeps_failing_is_given_up_on(github, client):
    github.fail("GET", Answer(503), times=10)
    with pytest.raises(GitHubError, match="503"):
        client.get(THREAD, list)
    assert len(github.requests) == ATTEMPTS


def test_a_write_is_not_repeated_blindly(github, client):
    github.fail("POST", Answer(500))
    with pytest.raises(TransientError):
        client.post(THREAD, {"body": "text"}, dict)
    assert github.writes == ["POST"]


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirected_write_stays_a_write(github, client, status):
    github.fail("POST", Answer(status, headers={"Location": "/api/v3/repositories/1/issues/7/comments"}))
    client.post(THREAD, {"body": "text"}, dict)
    assert github.bodies == ["text"]


def test_a_loop_of_redirects_ends(github, client):
    github.fail("GET", Answer(301, headers={"Location": github.api_url + THREAD}), times=20)
    with pytest.raises(GitHubError, match="too many times"):
        client.get(THREAD, list)


@pytest.mark.parametrize(
    ("status", "header", "value"), [(307, "Location", "{}"), (200, "Link", "<{}>; rel=next")]
)
def test_the_api_is_not_followed_to_another_origin(github, client, status, header, value):
    github.fail("GET", Answer(status, [], {header: value.format(github.storage.origin)}))
    with pytest.raises(GitHubError, match="another host"):
        list(client.pages(THREAD, list))
    assert github.storage.requests == []


def test_an_answer_of_the_wrong_shape_is_an_error(github, client):
    github.fail("GET", Answer(200, b"<html>Sign in</html>"))
    with pytest.raises(GitHubError, match="not what its API describes"):
        client.get(THREAD, list)
