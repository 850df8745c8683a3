import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.github.server import BOT, HANG_UP, PULL, REPOSITORY, TOKEN, Answer

from lowercheck.github.client import ATTEMPTS, Client, GitHubError
from lowercheck.github.sticky import TEXT_LIMIT, StickyComment, key_for, marker, token_owner

KEY = key_for("lowercheck.yaml", "")


def write(client, text, run=100, key=KEY):
    return StickyComment(client, REPOSITORY, PULL, key, token_owner(client)).write(text, run).outcome


def texts(github):
    return [body.partition("\n\n")[2] for body in github.bodies]


def test_the_comment_is_created_and_then_edited(github, client):
    assert [write(client, "first"), write(client, "second", 101)] == ["created", "updated"]
    assert (texts(github), github.writes) == (["second"], ["POST", "PATCH"])


def test_an_unchanged_body_is_not_sent_again(github, client):
    assert [write(client, "same\n"), write(client, "same\n")] == ["created", "unchanged"]
    assert github.writes == ["POST"]


def test_an_older_run_does_not_overwrite_a_newer_one(github, client):
    write(client, "newer", 1000)
    assert write(client, "older", 999) == "superseded"
    assert texts(github) == ["newer"]


def test_a_newer_run_with_the_same_text_still_shuts_out_an_older_one(github, client):
    for text, run in (("pass", 1), ("pass", 3), ("fail", 2)):
        write(client, text, run)
    assert texts(github) == ["pass"]


def test_a_run_that_waited_out_a_rate_limit_does_not_overwrite_one_that_came_meanwhile(github, client):
    write(client, "first", 1)
    github.fail("PATCH", Answer(429))
    slow = Client(github.api_url, TOKEN, sleep=lambda seconds: write(client, "third", 3))
    assert write(slow, "second", 2) == "superseded"
    assert texts(github) == ["third"]


def test_outside_a_workflow_the_last_write_wins(github, client):
    write(client, "from a run")
    assert write(client, "by hand", None) == "updated"


def test_the_comment_is_found_on_any_page(github, client):
    for number in range(250):
        github.add_comment(f"remark {number}", "visitor")
    write(client, "first")
    write(client, "second")
    assert texts(github)[250:] == ["second"]


@pytest.mark.parametrize(
    ("body", "login"),
    [
        (marker(KEY, 10**12) + "pasted", "visitor"),
        (marker(KEY, 10**12) + "from a deleted account", None),
        ("> " + marker(KEY, 10**12) + "quoted by another workflow", BOT),
        (marker(key_for("audio/lowercheck.yaml", ""), 10**12) + "another config", BOT),
        (None, BOT),
    ],
)
def test_other_comments_are_left_alone(github, client, body, login):
    github.add_comment(body, login)
    assert write(client, "ours") == "created"
    assert github.bodies == [body, marker(KEY, 100) + "ours"]


def test_a_personal_token_finds_its_owners_comment(github, client):
    github.login = "release-account"
    assert [write(client, "first"), write(client, "second")] == ["created", "updated"]


def test_an_app_that_does_not_know_its_name_still_leaves_one_comment(github, client):
    github.login = "team-app[bot]"
    write(client, "first")
    write(client, "second", 101)
    assert texts(github) == ["second"]


@pytest.mark.parametrize("answer", [Answer(500), HANG_UP])
@pytest.mark.parametrize("created", [True, False])
def test_a_failed_post_is_repeated_only_if_it_created_nothing(github, client, answer, created):
    github.fail("POST", answer, after_the_work=created)
    write(client, "text")
    assert (texts(github), github.writes) == (["text"], ["POST"] * (1 if created else 2))


def test_posting_gives_up_in_the_end(github, client):
    github.fail("POST", Answer(500), times=10)
    with pytest.raises(GitHubError, match="500"):
        write(client, "text")
    assert github.writes == ["POST"] * ATTEMPTS


def test_a_comment_that_was_deleted_meanwhile_is_created_again(github, client):
    gone = github.add_comment(marker(KEY, 1))
    github.comments.clear()
    comment = StickyComment(client, REPOSITORY, PULL, KEY, BOT)
    github.fail("GET", Answer(200, [gone]))
    assert comment.write("text", 2).outcome == "created"
    assert github.writes == ["PATCH", "POST"]


def test_of_two_runs_that_create_at_once_the_newer_ones_comment_stays(github, client):
    github.add_comment(marker(KEY, 2) + "newer")
    github.fail("GET", Answer(200, []))  # as it was just before the other run's post
    assert StickyComment(client, REPOSITORY, PULL, KEY, BOT).write("older", 1).outcome == "superseded"
    assert texts(github) == ["newer"]


def test_the_longest_text_fits_beside_the_longest_marker(client):
    assert write(client, "x" * TEXT_LIMIT, 10**19, key_for("folder/" * 50 + "a.yaml", "name")) == "created"


@pytest.mark.parametrize("config", ["./audio/lowercheck.yaml", "audio\\lowercheck.yml", "audio/", "audio"])
def test_spellings_of_one_config_share_a_key(config):
    assert key_for(config, "") == key_for("audio/lowercheck.yaml", "")


def test_configs_and_names_that_read_alike_do_not_share_a_key():
    uses = [("a/b.yaml", ""), ("a-b.yaml", ""), ("a.yaml", "b"), ("é.yaml", ""), ("è.yaml", "")]
    assert len({key_for(*use) for use in uses}) == len(uses)


@settings(derandomize=True, max_examples=50)
@given(config=st.text(), name=st.text())
def test_a_key_is_safe_in_a_marker_a_path_and_a_cache_key(config, name):
    assert re.fullmatch("lowercheck[A-Za-z0-9-]{9,55}", key_for(config, name))
