"""Which commit a change is compared with, and getting it into a shallow checkout."""

import base64
import os
import subprocess
from pathlib import Path

from lowercheck.github.context import Context, is_commit_id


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


def has_commit(checkout: Path, commit: str) -> bool:
    return _git(checkout, "cat-file", "-e", f"{commit}^{{commit}}") is not None


def fetch_commit(checkout: Path, commit: str, server_url: str, token: str) -> None:
    """Tries the checkout's own credentials, then the token. The token is stored nowhere."""
    # With a depth, a full clone would become shallow.
    depth = ["--depth=1"] if _git(checkout, "rev-parse", "--is-shallow-repository") == "true" else []
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    with_token = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{server_url}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
    }
    for settings in ({}, with_token):
        if not has_commit(checkout, commit):
            _git(
                checkout,
                "fetch",
                "--no-tags",
                "--no-recurse-submodules",
                *depth,
                "origin",
                commit,
                **settings,
            )


def is_checked_out(checkout: Path, commit: str) -> bool:
    return _git(checkout, "rev-parse", "HEAD") == commit


def is_tracked(path: Path) -> bool:
    return bool(_git(path.parent, "ls-files", "--", path.name))


def _parents(checkout: Path) -> list[str]:
    """From the commit's own text: at depth 1, git's other commands say that it has none."""
    header = (_git(checkout, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def _git(folder: Path, *args: str, **environment: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *args],
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:  # in a container without git, the checkout is a plain folder
        return None
    return done.stdout.strip() if done.returncode == 0 else None
