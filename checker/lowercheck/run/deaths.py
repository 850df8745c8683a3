"""What it means for a pair that its worker died, or ran out of time."""

import os
import re
from pathlib import Path

from lowercheck.jobs import Entered, Project
from lowercheck.results import Crash, Fault, Numerics
from lowercheck.run.process import Died

FROM_OUTSIDE = ("Killed", "SIGTERM", "SIGINT", "SIGHUP", "SIGBUS", "SIGXCPU")
_FROM_INSIDE = ("SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL")
# A library that is refused memory, a thread or disk aborts like any other, and only its words tell.
_SHORTAGE = re.compile(r"bad_alloc|allocate memory|out of memory|No space left|temporarily unavailable", re.I)
_STACK_DUMP = re.compile(r"Fatal Python error: |^Stack \(most recent call first\)", re.MULTILINE)
_NATIVE_FRAME = re.compile(r"frame #\d+: |<omitting python frames>")
_TELLING = re.compile(r"error|fail|assert|abort|fatal|exception|what\(\)|invalid|corrupt|^[EF] \d", re.I)
_LOG_PREFIX = re.compile(r"^[DIEF] [\d:.]+ (executorch:)?")  # its time would differ from run to run
_RECENT_LINES, _QUOTED_LINES, _LONGEST_LINE = 12, 3, 300


def crash(death: Died, place: Entered, log: str, project: Project) -> Crash:
    found = Crash(stage=place.stage, pass_=place.pass_, type=death.kind, message=str(death))
    # The worker's fault handler has written its stack, innermost call first.
    stack = log.rpartition("Stack (most recent call first)")[2]
    for escaped, line in re.findall(r'File "(.+)", line (\d+) in', stack):
        path = Path(escaped.encode().decode("unicode_escape"))
        is_library = "site-packages" in path.parts or path.is_relative_to(Path(__file__).parents[1])
        if path.is_relative_to(project.root) and not is_library:
            found.file, found.line = Path(os.path.relpath(path, project.folder)).as_posix(), int(line)
            break
    return found


def is_repeatable(death: Died, log: str) -> bool:
    """False where the machine's load may be the cause."""
    return death.kind in _FROM_INSIDE and not _SHORTAGE.search(log)


def fail_check(numerics: Numerics, death: Died, log: str) -> None:
    """The worker announces each risky step as an unfinished fault. That is the one that it died in."""
    announced = numerics.faults and numerics.faults[-1].kind == "unfinished"
    fault = numerics.faults.pop() if announced else Fault(kind="", title="")
    fault.status, fault.reason = (
        "failed",
        ". ".join(filter(None, [str(death), last_words(log, death.kind == "Timeout")])),
    )
    if death.kind == "Timeout":
        fault.kind, fault.title = "timeout", "the check of the program ran out of time"
    else:
        fault.kind, fault.title = "abort", "the program aborts when it runs"
    if death.kind not in FROM_OUTSIDE:  # which says nothing about the program
        numerics.faults.append(fault)
    if numerics.status != "mismatch":
        numerics.status, numerics.reason = "failed", fault.reason


def last_words(log: str, hung: bool = False) -> str:
    """What the runtime said before it took the process down. After a hang, any line may tell."""
    lines = [line.strip() for line in _STACK_DUMP.split(log)[0].splitlines()]
    lines = [line for line in lines if line and not _NATIVE_FRAME.match(line)]
    recent = [line for line in lines[-_RECENT_LINES:] if "Warning:" not in line]
    telling = list(filter(_TELLING.search, recent)) or (recent if hung else [])
    return "\n".join(_LOG_PREFIX.sub("", line)[:_LONGEST_LINE] for line in telling[-_QUOTED_LINES:])
