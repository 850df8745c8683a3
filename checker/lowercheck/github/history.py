"""Which commit a change is compared with, and getting it into a shallow checkout."""

from pathlib import Path

from lowercheck.compare.git import GitError, find_commit, git
from lowercheck.github.context import Context, is_commit_id

_TOKEN_HELPER = '!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'


def base_commit(context: Context, checkout: Path) -> str | None:
    """None when the event has no base, or the checkout does not show it."""
    event = context.event
    if event.pull_request:
        # The event's own `base.sha` can be hours old, which would blame the change for other people's.
        parents = _parents(checkout)
        if parents[1:] == [event.pull_request.head.sha]:
            return parents[0]
        return _git(checkout, "merge-base", "--end-of-options", event.pull_request.base.sha, "HEAD")
    if event.merge_group:
        return event.merge_group.base_sha
    return event.before if context.event_name == "push" and is_commit_id(event.before or "") else None


def fetch_commit(checkout: Path, commit: str, server_url: str) -> None:
    """GITHUB_TOKEN answers if that server asks for a login. No other helper sees it, so none stores it."""
    if find_commit(checkout, commit):
        return
    # With a depth, a full clone would become shallow.
    depth = ["--depth=1"] if _git(checkout, "rev-parse", "--is-shallow-repository") == "true" else []
    login = ["-c", "credential.helper=", "-c", f"credential.{server_url}.helper={_TOKEN_HELPER}"]
    _git(checkout, *login, "fetch", "--no-tags", "--no-recurse-submodules", *depth, "origin", commit)


def is_tracked(path: Path) -> bool:
    return bool(_git(path.parent, "ls-files", "--", path.name))


def _parents(checkout: Path) -> list[str]:
    """From the commit's own text: at depth 1, git's other commands say that it has none."""
    header = (_git(checkout, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def _git(folder: Path, *args: str) -> str | None:
    """The report says so when a base cannot be had, as in a container without git."""
    try:
        return git(folder, *args)
    except GitError:
        return None
