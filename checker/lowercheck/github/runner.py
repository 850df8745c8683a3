"""Talking to the Actions runner: messages, outputs and the job summary."""

import functools
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, ParamSpec

from lowercheck.errors import LowercheckError

P = ParamSpec("P")

SUMMARY_LIMIT = 1 << 20  # a longer summary is dropped whole


def say(level: Literal["info", "notice", "warning", "error"], message: str) -> None:
    """An annotation in a workflow, and a plain line elsewhere."""
    if level == "info":
        print(message, file=sys.stderr)
    elif os.environ.get("GITHUB_ACTIONS") == "true":
        escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
        print(f"::{level} title=lowercheck::{escaped}", file=sys.stderr, flush=True)
    else:
        print(f"{level}: {message}", file=sys.stderr)


def annotated_errors(command: Callable[P, int | None]) -> Callable[P, int | None]:
    """An error can quote a pull request's files, so in a workflow it must not be printed as it is."""

    @functools.wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> int | None:
        try:
            return command(*args, **kwargs)
        except (LowercheckError, OSError) as error:
            say("error", str(error))
            return 2

    return guarded


@contextmanager
def commands_ignored() -> Iterator[None]:
    """Whatever reaches standard output meanwhile is only text to the runner."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def set_outputs(**outputs: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        for name, value in outputs.items():
            end = secrets.token_hex(16)
            file.write(f"{name.replace('_', '-')}<<{end}\n{value}\n{end}\n")


def write_summary(markdown: str) -> None:
    Path(os.environ["GITHUB_STEP_SUMMARY"]).write_text(markdown, encoding="utf-8")
