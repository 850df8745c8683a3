"""The Action's steps that hold the token. They run nothing from the checkout."""

from pathlib import Path

from lowercheck.compare.git import head_commit
from lowercheck.compare.merging import merge
from lowercheck.compare.saved import read_report
from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically
from lowercheck.github.artifacts import download_results
from lowercheck.github.client import Client, GitHubError
from lowercheck.github.context import Context
from lowercheck.github.job import Job
from lowercheck.github.posting import (
    explain_failure,
    no_results_text,
    open_comment,
    post,
    results_text,
    team_template,
)
from lowercheck.github.pulls import find_pull_request
from lowercheck.github.runner import say, set_outputs

FROM_A_FORK = "These results come from a run of the fork's own code, which could have changed them."


def post_own_results(job: Job, context: Context, token: str) -> None:
    if job.results.exists():
        text = results_text(read_report(job.results), context, _template(job, context))
    else:
        text = no_results_text(context, job.error.read_text("utf-8") if job.error.exists() else "")
    try:
        client = Client(context.api_url, token)
        if number := find_pull_request(client, context):
            set_outputs(url=post(open_comment(client, context, number, job.key, job.author), text, context))
    except GitHubError as error:
        explain_failure(error, context)


def relay_results(job: Job, context: Context, token: str) -> None:
    """Post what another run uploaded. Which comment that is, and on which pull request, is not its to say."""
    run = context.event.workflow_run
    client = Client(context.api_url, token)
    if run is None or run.conclusion == "skipped" or not (number := find_pull_request(client, context)):
        say("info", "nothing to post: the run did not check the latest commit of an open pull request")
        return
    comment = open_comment(client, context, number, job.key, job.author)
    try:
        write_atomically(job.results, download_results(client, context.repository, run.id, job.artifact))
        report = merge([read_report(job.results)])  # which refuses a lone shard
    except LowercheckError:
        if comment.exists():
            post(comment, no_results_text(context), context)
        raise
    if context.is_from_fork:
        report.notes.insert(0, FROM_A_FORK)
    set_outputs(url=post(comment, results_text(report, context, _template(job, context)), context))


def _template(job: Job, context: Context) -> Path | None:
    """Beside secrets, only the repository's own: there GITHUB_SHA is never a pull request's commit."""
    if context.exposes_secrets and head_commit(job.checkout) != context.sha:
        return None
    return team_template(job.config)
