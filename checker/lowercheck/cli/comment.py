"""`lowercheck comment`: post or update the pull request's comment."""

import os
import re
from pathlib import Path

import click
import msgspec

from lowercheck.compare.git import repository_root
from lowercheck.compare.merging import merge
from lowercheck.compare.saved import read_report
from lowercheck.github.client import Client, GitHubError
from lowercheck.github.context import read_context
from lowercheck.github.posting import explain_failure, open_comment, post, results_text, team_template
from lowercheck.github.pulls import find_pull_request
from lowercheck.github.runner import annotated_errors, say
from lowercheck.github.sticky import key_for


@click.command("comment")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@click.option("--repo", envvar="GITHUB_REPOSITORY", required=True, metavar="OWNER/NAME", show_envvar=True)
@click.option("--pr", type=click.IntRange(min=1), metavar="NUMBER", help="By default, the workflow event's.")
@click.option("--name", default="", help="Keep a separate comment for this name.")
@click.option("--author", help="The login that the token posts as. Only a GitHub App's token needs it.")
@click.option(
    "--template",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own Jinja template. By default, the config's.",
)
@annotated_errors
def command(
    files: tuple[Path, ...], repo: str, pr: int | None, name: str, author: str | None, template: Path | None
) -> int:
    """Post or update the pull request's comment, from results saved with --format json.

    The token is GITHUB_TOKEN or GH_TOKEN. On GitHub Enterprise, set GITHUB_API_URL too.
    The exit status is the results' verdict, even when the comment could not be posted.
    """
    if not re.fullmatch(r"[\w-]+/[\w.-]+", repo):
        raise click.BadParameter(f"{repo} is not OWNER/NAME", param_hint="--repo")
    context = msgspec.structs.replace(read_context(os.environ), repository=repo)
    if not (pr or context.event_name):
        raise click.UsageError("outside GitHub Actions, name the pull request with --pr")
    report = merge([read_report(file) for file in files])
    if template is None and not context.exposes_secrets:  # there, a stranger may have named the config
        template = team_template(str((repository_root(Path.cwd()) or Path.cwd()) / report.config))
    text = results_text(report, context, template)
    try:
        client = Client(context.api_url, os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", ""))
        if number := pr or find_pull_request(client, context):
            post(open_comment(client, context, number, key_for(report.config, name), author), text, context)
        else:
            say("info", "nothing to post: this run is not for the latest commit of an open pull request")
    except GitHubError as error:
        explain_failure(error, context)
    return 0 if report.passed else 1
