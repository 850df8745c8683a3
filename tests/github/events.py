"""Event payloads, with the fields that GitHub's schemas give them."""

from tests.github.server import PULL

HOME = {"id": 1, "owner": {"login": "team"}}
FORK = {"id": 2, "owner": {"login": "visitor"}}
HEAD = "1a" * 20
BASE = "2b" * 20
BRANCH = "fix/top&k"


def pull(head=HEAD, base=BASE, source=HOME, number=PULL):
    label = source and f"{source['owner']['login']}:{BRANCH}"
    return {
        "number": number,
        "head": {"sha": head, "ref": BRANCH, "label": label, "repo": source},
        "base": {"sha": base, "ref": "main", "repo": HOME},
    }


def pull_request(**fields):
    return {"action": "synchronize", "number": PULL, "repository": HOME, "pull_request": pull(**fields)}


def workflow_run(run=100, head=HEAD, **fields):
    usual = {
        "id": run,
        "event": "pull_request",
        "conclusion": "failure",
        "head_sha": head,
        "head_branch": BRANCH,
        "head_repository": FORK,
        "pull_requests": [],
    }
    return {"action": "completed", "repository": HOME, "workflow_run": usual | fields}


def push(before):
    return {"ref": "refs/heads/main", "before": before, "repository": HOME}


def merge_group(base):
    return {"merge_group": {"base_sha": base, "base_ref": "refs/heads/main"}, "repository": HOME}
