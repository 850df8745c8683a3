"""`lowercheck action`: the steps of action.yml. They are no interface for anything else."""

import os
from pathlib import Path

import click

from lowercheck.config.load import load_plan
from lowercheck.errors import LowercheckError
from lowercheck.github import checking, commenting, install, preparing
from lowercheck.github.context import read_context
from lowercheck.github.inputs import read_inputs
from lowercheck.github.job import Job, read_job
from lowercheck.github.runner import annotated_errors, set_outputs

_job = click.argument("job", type=lambda file: read_job(Path(file)))


@click.group("action", hidden=True)
def command() -> None:
    """The steps of the GitHub Action."""
    os.dup2(1, 2)  # the runner reads the two streams separately, which could reorder commands and text


@command.command()
@annotated_errors
def prepare() -> None:
    preparing.prepare(read_inputs(os.environ), read_context(os.environ))


@command.command("install")
@_job
@click.argument("source", type=click.Path(path_type=Path, resolve_path=True))
@annotated_errors
def install_step(job: Job, source: Path) -> None:
    with checking.errors_published(job, read_context(os.environ)):
        plan = load_plan(job.config_path())
        environment = install.find_environment(job.python, plan)
        python = install.install(
            environment, plan, source, job.folder, light=job.light, chosen=bool(job.python)
        )
        set_outputs(python=python)


@command.command()
@_job
@annotated_errors
def check(job: Job) -> int:
    context = read_context(os.environ)
    with checking.errors_published(job, context):
        return 0 if checking.check(job, context, _run_check).passed else 1


@command.command()
@_job
@annotated_errors
def merge(job: Job) -> int:
    context = read_context(os.environ)
    with checking.errors_published(job, context):
        return 0 if checking.merge_shards(job, context).passed else 1


@command.command()
@_job
@annotated_errors
def post(job: Job) -> None:
    commenting.post_own_results(job, read_context(os.environ), _token())


@command.command()
@_job
@annotated_errors
def relay(job: Job) -> None:
    commenting.relay_results(job, read_context(os.environ), _token())


def _run_check(args: list[str]) -> None:
    from lowercheck.cli.check import command as check_command

    try:
        check_command.main(args, prog_name="lowercheck check", standalone_mode=False)
    except click.UsageError as error:
        raise LowercheckError(f"in the input `args` or `shard`: {error.format_message()}") from error


def _token() -> str:
    return os.environ.get("GITHUB_TOKEN", "")
