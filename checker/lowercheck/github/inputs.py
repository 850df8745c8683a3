"""The Action's inputs, which action.yml passes as LOWERCHECK_NAME variables."""

import re
import shlex
from collections.abc import Mapping

from lowercheck.errors import LowercheckError
from lowercheck.github.job import Job


def read_inputs(environ: Mapping[str, str]) -> Job:
    def text(name: str) -> str:
        return environ.get(f"LOWERCHECK_{name.upper().replace('-', '_')}", "").strip()

    def choice(name: str, *choices: str) -> str:
        """An empty input, as from an unset variable in a workflow, means the first."""
        value = text(name).lower() or choices[0]
        if value not in choices:
            raise LowercheckError(f"the input `{name}` must be {' or '.join(choices)}, not {text(name)}")
        return value

    mode = choice("mode", "check", "merge", "comment")
    if mode != environ.get("LOWERCHECK_MODE", "").lower():  # action.yml would skip every step, and pass
        raise LowercheckError("the input `mode` must not be empty or have spaces around it")
    compare = choice("compare", "true", "false") == "true"
    fail_on_worse = choice("fail-on", "failure", "worse") == "worse"
    if fail_on_worse and not compare:
        raise LowercheckError("`fail-on: worse` needs a base, so it cannot go with `compare: false`")
    return Job(
        mode=mode,
        config=text("config").replace("\\", "/") or None,
        python=text("python") or None,
        light=choice("install", "auto", "light") == "light",
        args=_args(text("args")),
        shard=_shard(text("shard"), mode),
        name=text("name"),
        compare=compare,
        fail_on_worse=fail_on_worse,
        comment=choice("comment", "true", "false") == "true",
        author=text("author") or None,
        temp=environ["RUNNER_TEMP"],
    )


def _args(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise LowercheckError(f"the input `args` cannot be split into words: {error}") from error
    for option in (word.partition("=")[0] for word in words):
        option = "--config" if option.startswith("-c") else option
        if option in ("--config", "--shard"):
            raise LowercheckError(f"use the input `{option[2:]}` instead of {option} in `args`")
        if option in ("--format", "--output", "--watch"):
            raise LowercheckError(f"the Action does not take {option} in `args`")
    return words


def _shard(text: str, mode: str) -> str | None:
    if not text:
        return None
    if mode != "check":
        raise LowercheckError(f"the input `shard` is for the jobs that check, not for `mode: {mode}`")
    if not (found := re.fullmatch("([0-9]+) */ *([0-9]+)", text)):
        raise LowercheckError(f"the input `shard` must be I/N, such as 1/3, not {text}")
    return f"{found[1]}/{found[2]}"
