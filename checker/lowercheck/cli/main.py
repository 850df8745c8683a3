"""The entry point: finds the command, and turns every failure into a message and an exit status."""

import importlib
import io
import os
import signal
import sys
from typing import NoReturn

import click

from lowercheck.errors import LowercheckError
from lowercheck.masking import mask
from lowercheck.version import VERSION

# Each is a module beside this one with a `command`, imported only when it is used.
COMMANDS = ("check", "run", "init", "accept", "explain", "report", "comment", "action")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command: click.Command = importlib.import_module(f"lowercheck.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            args = ["check", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="lowercheck")
def lowercheck() -> None:
    """Check that the models in lowercheck.yaml lower cleanly through ExecuTorch.

    Without a command, `check` runs. Exit status: 0, all passed; 1, some pair did not;
    2, lowercheck could not do its job; 130, interrupted.
    """


def run(args: list[str]) -> int:
    """Run one command, which returns its exit status."""
    try:
        return int(lowercheck.main(args, prog_name="lowercheck", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        return 130
    except (LowercheckError, OSError) as error:
        click.echo(f"error: {error}", err=True)
    except Exception as error:
        import tempfile  # these would slow a cached run down
        import traceback

        click.echo(f"error: a bug in lowercheck: {type(error).__name__}: {mask(str(error))}", err=True)
        with tempfile.NamedTemporaryFile("w", prefix="lowercheck-", suffix=".log", delete=False) as log:
            log.write(mask(traceback.format_exc()))
        click.echo(f"The traceback is in {log.name}", err=True)
    return 2


def main() -> NoReturn:
    # A cancelled CI job cleans up like Ctrl-C, and a shell starts a background job with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if sys.stdout is None:
        click.echo("error: standard output is closed", err=True)
        sys.exit(2)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except OSError:  # even the error cannot be written; at exit Python would try again, with status 120
        os._exit(2)
    sys.exit(status)
