"""Keeping one comment on a pull request up to date."""

import hashlib
import posixpath
import re
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec import Struct

from lowercheck.github.client import Client, GitHubError

ACTIONS_BOT = "github-actions[bot]"
TEXT_LIMIT = 65_536 - 200  # GitHub's limit, less room for the marker
_MARKER = re.compile(r"<!-- (?P<key>lowercheck[\w-]+)(?: run (?P<run>\d{1,20}))? -->")

Outcome = Literal["created", "updated", "unchanged", "superseded"]


class User(Struct):
    login: str


class Comment(Struct):
    id: int
    html_url: str = ""
    body: str | None = None
    user: User | None = None


class Posted(NamedTuple):
    outcome: Outcome
    url: str


def key_for(config: str, name: str) -> str:
    """Tells one config's comment, artifacts and caches from another's. Safe in all three."""
    path = posixpath.normpath(config.replace("\\", "/"))
    path = re.sub(r"\.ya?ml$", "", path) if path.endswith((".yaml", ".yml")) else f"{path}/lowercheck"
    path = path.removeprefix("./")
    words = [word for word in re.findall("[A-Za-z0-9]+", f"{path} {name}") if word != "lowercheck"]
    digest = hashlib.sha256(f"{path}\0{name}".encode()).hexdigest()
    return "-".join(["lowercheck", *words])[:56] + f"-{digest[:8]}"


def marker(key: str, run: int | None) -> str:
    """The hidden first line of a comment, with the blank line that Markdown needs after it."""
    return f"<!-- {key} run {run} -->\n\n" if run else f"<!-- {key} -->\n\n"


def token_owner(client: Client) -> str:
    try:
        return client.get("/user", User).login
    except GitHubError as error:
        if error.status not in (403, 404):  # a workflow's token is no user's
            raise
        return ACTIONS_BOT


class StickyComment:
    """The comment that starts with the marker for `key`. Anyone can paste that, so the author counts too."""

    def __init__(self, client: Client, repository: str, pull_request: int, key: str, author: str) -> None:
        self._client = client
        self._issues = f"/repos/{repository}/issues"
        self._thread = f"{self._issues}/{pull_request}/comments"
        self._key = key
        self._author = author

    def exists(self) -> bool:
        return self._keep_latest() is not None

    def write(self, text: str, run: int | None) -> Posted:
        """Create or edit the comment, unless a later run wrote it. Run ids grow with time."""
        body = (marker(self._key, run) + text).rstrip()
        # Each try looks first: a failed write may have worked, and a later run may have written since.
        return self._client.retrying(lambda: self._edit(body, run) or self._create(body))

    def _edit(self, body: str, run: int | None) -> Posted | None:
        comment = self._keep_latest()
        if comment is None:
            return None
        if run and _run_of(comment) > run:
            return Posted("superseded", comment.html_url)
        if comment.body == body:
            return Posted("unchanged", comment.html_url)
        try:
            self._client.patch(f"{self._issues}/comments/{comment.id}", {"body": body}, Comment)
        except GitHubError as error:
            if error.status != 404:  # deleted since it was listed
                raise
            return None
        return Posted("updated", comment.html_url)

    def _create(self, body: str) -> Posted:
        created = self._client.post(self._thread, {"body": body}, Comment)
        # Another run may have created one at the same moment, and an App only now learns its own name.
        if created.user:
            self._author = created.user.login
        try:
            kept = self._keep_latest() or created
        except GitHubError:  # the comment is there, and the next run tidies up
            kept = created
        return Posted("created" if kept.id == created.id else "superseded", kept.html_url)

    def _keep_latest(self) -> Comment | None:
        """Find the comment, deleting duplicates. Runs that race all choose the same one."""
        ours = [
            comment
            for page in self._client.pages(self._thread, list[Comment])
            for comment in page
            if self._is_ours(comment)
        ]
        ours.sort(key=lambda comment: (_run_of(comment), comment.id))
        for duplicate in ours[:-1]:
            with suppress(GitHubError):  # no reason to leave the verdict out of date
                self._client.delete(f"{self._issues}/comments/{duplicate.id}")
            self._client.wait(1.0)
        return ours[-1] if ours else None

    def _is_ours(self, comment: Comment) -> bool:
        found = _MARKER.match(comment.body or "")
        author = comment.user.login if comment.user else ""
        return bool(found and found["key"] == self._key and author.lower() == self._author.lower())


def _run_of(comment: Comment) -> int:
    found = _MARKER.match(comment.body or "")
    return int(found["run"] or 0) if found else 0
