"""An exception as a finding: the real one, with the user's line."""

import contextlib
import errno
import os
import re
import subprocess
import traceback

from torch.fx import Node

from lowercheck.results import Crash
from lowercheck.worker import locations
from lowercheck.worker.context import Context

_MAX_MESSAGE = 2000
_OUT_OF_MEMORY = "allocate memory|bad_alloc"
_ADDRESS = re.compile(r" at 0x[0-9a-f]{6,}")


def chain(error: BaseException, *, with_handled: bool = False) -> list[BaseException]:
    """The error and its causes. `with_handled` also follows one that was being handled when it was raised."""
    errors = [error]
    while True:
        cause = errors[-1].__cause__
        if cause is None and with_handled:
            cause = errors[-1].__context__
        if cause is None or cause in errors:
            return errors
        errors.append(cause)


def log(error: BaseException) -> None:
    with contextlib.suppress(OSError):  # the log is on a disk that may be full
        os.write(2, "".join(traceback.format_exception(error)).encode(errors="replace"))


def brief(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def describe(context: Context, error: BaseException, pass_name: str | None = None) -> Crash:
    if not (isinstance(error, SystemExit) and context.stage == "command"):  # its own last words say more
        log(error)
    errors = chain(error)
    root = errors[-1]
    frames = [
        (frame.f_code.co_filename, line)
        for link in errors
        for frame, line in traceback.walk_tb(link.__traceback__)
    ]
    if isinstance(root, SyntaxError) and root.filename and root.lineno:
        frames.append((root.filename, root.lineno))
    location = locations.of_frames(context.ownership, frames)
    if location.file is None and (user := _node_at_fault(context, errors)):
        location = location._replace(file=user.file, line=user.line)
    return Crash(
        stage=context.stage,
        pass_=pass_name,
        type=type(root).__name__,
        message=_message(errors),
        **location.fields(),
    )


def is_repeatable(error: BaseException) -> bool:
    """False for a fault of the moment, such as a full disk."""
    return not any(
        isinstance(link, OSError | MemoryError | ImportError | KeyboardInterrupt)
        or (isinstance(link, subprocess.CalledProcessError) and link.returncode < 0)
        or re.search(f"{_OUT_OF_MEMORY}|No space left", str(link))
        for link in chain(error)
    )


def raise_if_out_of_memory(error: BaseException) -> None:
    """torch reports a failed allocation as a RuntimeError."""
    if isinstance(error, MemoryError) or re.search(_OUT_OF_MEMORY, str(error)):
        raise MemoryError from error


def _node_at_fault(context: Context, errors: list[BaseException]) -> locations.Location | None:
    """The line of the node that the innermost pass had in hand, or else one that the message quotes."""
    for link in reversed(errors):
        for frame, _ in reversed(list(traceback.walk_tb(link.__traceback__))):
            for name in ("node", "n"):
                node = frame.f_locals.get(name)
                if isinstance(node, Node) and (found := locations.of_node(context.ownership, node)).file:
                    return found
    quoted = re.findall(r'File "(.+)", line (\d+)', str(errors[-1]))
    return locations.of_frames(context.ownership, [(path, int(line)) for path, line in quoted])


def _message(errors: list[BaseException]) -> str:
    root = errors[-1]
    text = f"the model called exit({root.code!r})" if isinstance(root, SystemExit) else str(root)
    if isinstance(root, subprocess.CalledProcessError):  # flatc explains itself only in its own output
        output = root.stderr or root.output or ""
        text += "\n" + (output.decode(errors="replace") if isinstance(output, bytes) else output)
    if isinstance(root, OSError) and root.errno == errno.ENOSPC:
        text += "\nThe temporary folder may be full. TMPDIR chooses its place."
    text = (
        _ADDRESS.sub("", text.partition("\n\nWhile executing ")[0]).strip().encode(errors="replace").decode()
    )
    return text if len(text) <= _MAX_MESSAGE else text[:_MAX_MESSAGE] + " [cut; the log has the rest]"
