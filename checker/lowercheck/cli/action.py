"""`lowercheck action`: the steps of action.yml. They are no interface for anything else."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from lowercheck.config.load import load_plan
from lowercheck.github import checking, commenting, install, preparing
from lowercheck.github.context import read_context
from lowercheck.github.job import Job, read_job
from lowercheck.github.runner import annotated_errors, set_outputs

_job = click.argument("job", type=lambda file: read_job(Path(file)))


def _input(name: str, **settings: Any) -> Any:
    return click.option(f"--{name}", envvar=f"LOWERCHECK_{name.upper()}", **settings)


@click.group("action", hidden=True)
def command() -> None:
    """The steps of the GitHub Action."""
    os.dup2(1, 2)  # the runner reads the two streams separately, which could reorder commands and text


@command.command()
@_input("mode", type=click.Choice(["check", "merge", "comment"], case_sensitive=False), required=True)
@_input("config")
@_input("python")
@_input("install", type=click.Choice(["auto", "light"], case_sensitive=False), default="auto")
@_input("args", type=shlex.split, default="")
@_input("shard")
@_input("name", default="")
@_input("compare", type=bool, default=True)
@_input("comment", type=bool, default=True)
@_input("author")
@annotated_errors
def prepare(**inputs: Any) -> None:
    preparing.prepare(Job(temp=os.environ["RUNNER_TEMP"], **inputs), read_context(os.environ), _token())


@command.command("install")
@_job
@click.argument("source", type=click.Path(path_type=Path, resolve_path=True))
@annotated_errors
def install_step(job: Job, source: Path) -> None:
    plan = load_plan(job.config_path())
    environment = install.find_environment(job.python, plan)
    set_outputs(python=install.install(environment, plan, source, job.folder, light=job.install == "light"))


@command.command()
@_job
@annotated_errors
def check(job: Job) -> int:
    from lowercheck.cli.check import command as check_command

    def run_check(args: list[str]) -> None:
        check_command.main(args, prog_name="lowercheck check", standalone_mode=False)

    return 0 if checking.check(job, read_context(os.environ), run_check).passed else 1


@command.command()
@_job
@annotated_errors
def merge(job: Job) -> int:
    return 0 if checking.merge_shards(job, read_context(os.environ)).passed else 1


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


def _token() -> str:
    return os.environ.get("GITHUB_TOKEN", "")
