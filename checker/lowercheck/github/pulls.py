"""Which pull request a job is about. Only the event and the API decide that, never the results."""

from lowercheck.github.client import Client, GitHubError
from lowercheck.github.context import Context, PullRequest, WorkflowRun


def find_pull_request(client: Client, context: Context) -> int | None:
    if context.event.pull_request:
        return context.event.pull_request.number
    if context.event.workflow_run:
        return _pull_request_of_run(client, context.repository, context.event.workflow_run)
    return None


def _pull_request_of_run(client: Client, repository: str, run: WorkflowRun) -> int | None:
    """None when the pull request has closed or moved on. The payload's own list is empty for forks."""
    source = run.head_repository
    if run.event != "pull_request" or source is None or source.owner is None:
        return None
    head = f"{source.owner.login}:{run.head_branch}"
    numbers = [
        pull.number
        for page in client.pages(f"/repos/{repository}/pulls", list[PullRequest], state="open", head=head)
        for pull in page
        if pull.head.sha == run.head_sha and pull.head.repo and pull.head.repo.id == source.id
    ]
    if len(numbers) > 1:  # their bases differ, so a pass for one says nothing about the other
        listed = ", ".join(map(str, numbers))
        raise GitHubError(f"the run could belong to any of the pull requests {listed}")
    return numbers[0] if numbers else None
