"""From results to a comment on a pull request."""

from pathlib import Path

from lowercheck.config.load import find_config, load_plan
from lowercheck.errors import ConfigError, LowercheckError
from lowercheck.github.client import Client, GitHubError, LockedError
from lowercheck.github.context import Context
from lowercheck.github.runner import say
from lowercheck.github.sticky import TEXT_LIMIT, StickyComment, token_owner
from lowercheck.report.escaping import code
from lowercheck.report.links import Links
from lowercheck.report.markdown import render_markdown
from lowercheck.results import Report

_OUTCOMES = {
    "created": "posted the comment",
    "updated": "updated the comment",
    "unchanged": "the comment is up to date",
    "superseded": "left the comment alone, because a newer run wrote it",
}


def team_template(config: str | None) -> Path | None:
    """The config's `template`, where the config is at hand."""
    try:
        return load_plan(find_config(Path(config) if config else None)).template
    except LowercheckError:
        return None


def results_text(report: Report, context: Context, template: Path | None, limit: int = TEXT_LIMIT) -> str:
    """Links go to the commit that was checked: lines in a test merge can differ from the branch's own."""
    links = Links(context.blob_url(report.commit), context.run_url)
    try:
        return render_markdown(report, links=links, template=template, limit=limit)
    except ConfigError as error:  # no reason to leave an earlier commit's verdict standing
        say("warning", f"used the built-in template instead of {error}")
        return render_markdown(report, links=links, limit=limit)


def no_results_text(context: Context, cause: str = "") -> str:
    """Replaces the verdict on an earlier commit, which would otherwise seem to hold for this one."""
    paragraphs = (
        f"### 💥 lowercheck: no results for {context.head_sha or context.sha}",
        f"It could not do its job, so this is not a pass. See [the run's log]({context.run_url}).",
        code(cause, 1500),
    )
    return "\n\n".join(paragraphs)


def open_comment(
    client: Client, context: Context, number: int, key: str, author: str | None
) -> StickyComment:
    return StickyComment(client, context.repository, number, key, author or token_owner(client))


def post(comment: StickyComment, text: str, context: Context) -> str:
    """Returns the comment's address."""
    posted = comment.write(text, context.run)
    say("info", f"{_OUTCOMES[posted.outcome]}: {posted.url}")
    return posted.url


def explain_failure(error: GitHubError, context: Context) -> None:
    refused = error.status in (403, 404) and not isinstance(error, LockedError)
    if refused and context.is_from_fork:
        say(
            "notice",
            "a fork's pull request cannot write a comment. A workflow with `mode: comment` posts it.",
        )
    else:
        advice = " The token needs `pull-requests: write`." if refused else ""
        say("warning", f"the comment was not posted: {str(error).rstrip('.')}.{advice}")
