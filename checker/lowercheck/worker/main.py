"""A worker process: it answers lowercheck's commands, and a fork of it carries on with what it holds."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing import connection, reduction
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
import psutil

from lowercheck.cache import digests, hooks
from lowercheck.cache.tracking import Tracker
from lowercheck.errors import SetupError
from lowercheck.isolation.entering import isolate
from lowercheck.jobs import (
    SHARED,
    Assigned,
    Build,
    Built,
    Check,
    Command,
    Facts,
    Finished,
    Fork,
    Hashed,
    Layer,
    Lower,
    Message,
    Number,
    Ready,
    Reap,
    Resume,
    Run,
    Start,
    Unusable,
    Warm,
)
from lowercheck.ownership import Ownership
from lowercheck.process_tree import kill_descendants
from lowercheck.worker import memory
from lowercheck.worker.context import Context
from lowercheck.worker.load.imports import Imports

if TYPE_CHECKING:
    from lowercheck.worker.command.watching import CommandRun
    from lowercheck.worker.load.exporting import Model

_PR_SET_CHILD_SUBREAPER = 36
T = TypeVar("T")


class Worker:
    def __init__(self, handle: int) -> None:
        self._connect(handle)
        start = self._receive()
        assert isinstance(start, Start)
        self._lifeline = os.dup(0)  # standard input closes when lowercheck ends, however it ends
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._waiter = _end_with_lowercheck(self._lifeline, start.scratch)
        digests.known |= start.digests
        self._digests = start.digests  # those that lowercheck has
        self._statuses: dict[int, int] = {}
        ownership = Ownership(start.project)
        tracker = Tracker(ownership, start.scratch)  # it keeps the variables as lowercheck gave them
        tempfile.tempdir = os.environ["TMPDIR"] = start.scratch  # so that a killed worker leaves no files
        self._context = Context(ownership, tracker, Imports(ownership, tracker), self._send)
        self._model: Model | None = None
        self._command: CommandRun | None = None
        self._scratch = start.scratch
        self._lowering_read: Layer = {}
        self._assigned: dict[str, str | None] = {}

    def serve(self) -> None:
        context = self._context
        hooks.install(context.tracker)
        context.imports.install()
        gc.disable()  # imports make a million objects and no garbage
        from lowercheck.worker import pipeline, sharing, warming  # noqa: F401

        sharing.folder = Path(self._scratch, SHARED)
        warming.prepare(context)
        isolate(context.ownership.project, context.tracker.unobserved)  # the imports are faster before it
        self._ready()
        while True:
            self._answer()

    def _answer(self) -> Resume:
        from lowercheck.worker import pipeline, warming
        from lowercheck.worker.load import exporting

        context = self._context
        while True:
            match self._receive():
                case Warm() as warm:
                    gc.disable()
                    warming.warm(context, warm)
                    self._ready()
                case Fork(log):
                    self._fork(log)
                case Reap(pid):
                    with contextlib.suppress(ChildProcessError):  # `_collect_ended` was first
                        self._statuses[pid] = os.waitpid(pid, 0)[1]
                    self._send(Number(os.waitstatus_to_exitcode(self._statuses.pop(pid, signal.SIGKILL))))
                case Build() as build:
                    self._model, built = exporting.build(context, build)
                    built.forkable = not self._has_threads()
                    self._send(built)
                case Lower() as lower:
                    assert self._model
                    gc.freeze()
                    pipeline.lower(context, self._model, lower)
                case Run() if warming.has_preloaded():  # which the script may want to set up first
                    self._send(Finished(needs_new_interpreter=True))
                case Run() as run:
                    from lowercheck.worker.command.watching import CommandRun

                    self._command = CommandRun(
                        context, run, self._scratch, lambda: self.guarded(self._answer)
                    )
                    self._command.run()
                case Check() as check:
                    assert self._command
                    self._command.check(check)
                case Resume() as resume:
                    return resume

    def guarded(self, work: Callable[[], T]) -> T:
        """A failure goes no further up, where a command's own code may be waiting."""
        try:
            return work()
        except (EOFError, ConnectionError):
            pass
        except SetupError as error:
            with contextlib.suppress(ConnectionError):
                self._send(Unusable(str(error)))
        except MemoryError:  # the same outcome as when the system ends it
            psutil.Process().kill()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        while True:  # its children must stay in the tree until the tree is killed
            threading.Event().wait()

    def _ready(self) -> None:
        own, libraries = self._context.tracker.take()
        gc.freeze()  # a collection in a fork would copy every page that it visits
        gc.set_threshold(100_000, 20, 20)
        gc.enable()
        self._send(Ready(own | libraries))

    def _has_threads(self) -> bool:
        """Whether the model left a thread running. Nothing ever waits for tqdm's."""
        ours = (threading.main_thread(), self._waiter)
        return any(
            thread not in ours and type(thread).__name__ != "TMonitor" for thread in threading.enumerate()
        )

    def _collect_ended(self) -> None:
        """Under `--watch`, ended forks would otherwise use up the process ids."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._statuses[ended[0]] = ended[1]

    def _fork(self, log: str) -> None:
        handle = reduction.recv_handle(self._connection)
        if not self._command:  # which waits for its own children, and whose open files must stay in sight
            self._collect_ended()
            gc.freeze()
        with warnings.catch_warnings(action="ignore"):  # about the thread that waits for the parent's end
            pid = os.fork()
        if pid:
            os.close(handle)
            self._send(Number(pid))
            return
        self._connection.close()
        if self._command:
            gc.freeze()
            self._command.after_fork(keep=handle)
        from lowercheck.worker import warming

        # torch makes its pool anew at the first use after a fork, and aborts if two threads do so at once.
        warming.keep_to_one_thread()
        self._connect(handle)
        self._context.tracker.look_afresh()
        self._waiter = _end_with_lowercheck(self._lifeline)  # the root, which ends it, may be killed first
        output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_TRUNC)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)

    def _connect(self, handle: int) -> None:
        self._pid = os.getpid()
        if sys.platform == "win32":
            self._connection = connection.PipeConnection(handle)
        else:
            os.set_inheritable(handle, False)
            self._connection = connection.Connection(handle)

    def _receive(self) -> Command:
        command: Command = msgspec.json.decode(self._connection.recv_bytes(), type=Command)
        return command

    def _send(self, message: Message) -> None:
        if os.getpid() != self._pid:  # the model forked, and its child came back here
            os._exit(0)
        tracker = self._context.tracker
        if tracker.assigned != self._assigned:
            self._assigned = dict(tracker.assigned)
            self._send(Assigned({name: _text(value) for name, value in self._assigned.items()}))
        if isinstance(message, Facts) and (message.repeatable or message.final):
            own, libraries = tracker.take()
            self._lowering_read |= message.layer | own | libraries
            message.layer, message.outlines = self._lowering_read, tracker.outlines()
        if isinstance(message, Ready | Built | Facts | Finished) and digests.known != self._digests:
            self._send(Hashed(dict(digests.known.items() - self._digests.items())))
            self._digests = dict(digests.known)
        self._connection.send_bytes(msgspec.json.encode(message))


def _text(value: str | None) -> str | None:
    return value and value.encode(errors="replace").decode()


def _end_with_lowercheck(lifeline: int, scratch: str | None = None) -> threading.Thread:
    if sys.platform == "linux":  # orphans stay in this process's tree
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def wait() -> None:
        os.read(lifeline, 1)
        kill_descendants(psutil.Process())
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    return thread


def main() -> None:
    faulthandler.enable(all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, all_threads=False)
    worker = Worker(int(sys.argv.pop()))
    worker.guarded(lambda: memory.with_room_for_frames(worker.serve))


if __name__ == "__main__":
    main()
