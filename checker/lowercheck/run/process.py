"""One worker process, seen from lowercheck: a new interpreter, or a fork of another worker."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psutil

from lowercheck.cache import digests
from lowercheck.cache.dependencies import UNKNOWABLE
from lowercheck.cache.environment import worker_variables
from lowercheck.errors import SetupError
from lowercheck.jobs import Assigned, Command, Fork, Hashed, Message, Number, Reap, Trail, Unusable
from lowercheck.masking import Secrets
from lowercheck.process_tree import kill_descendants

MAX_LOG_BYTES = 8 * 2**20
_DECODER = msgspec.json.Decoder(Message)
T = TypeVar("T")


class Died(Exception):
    """A worker ended, or was ended, before it answered."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Worker:
    def __init__(
        self, connection: Connection, pid: int, log: Path, parent: "Worker | subprocess.Popen[bytes]"
    ) -> None:
        self.log = log
        self.parent = parent
        self._secrets: Secrets = parent._secrets if isinstance(parent, Worker) else Secrets(os.environ)
        self._connection, self._process = connection, psutil.Process(pid)
        self._talking = threading.RLock()
        self._status: int | None = None

    @classmethod
    def spawn(cls, folder: str, scratch: Path) -> "Worker":
        ours, theirs = Pipe()
        log = _new_log(scratch)
        options: dict[str, Any]
        if sys.platform == "win32":
            os.set_handle_inheritable(theirs.fileno(), True)
            options = {"close_fds": False, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        else:
            options = {"pass_fds": [theirs.fileno()], "start_new_session": True}
        with theirs, log.open("ab") as output:
            process = subprocess.Popen(
                # -P: the folder's own modules must not shadow what lowercheck imports.
                [sys.executable, "-P", "-u", "-m", "lowercheck.worker.main", str(theirs.fileno())],
                cwd=folder,
                env=worker_variables(),
                stdin=subprocess.PIPE,  # never written: the worker ends its tree when this closes
                stdout=output,
                stderr=output,
                **options,
            )
        return cls(ours, process.pid, log, process)

    def fork(self) -> "Worker":
        ours, theirs = Pipe()
        log = _new_log(self.log.parent)
        with theirs, self._talking:
            self.send(Fork(str(log)))
            with contextlib.suppress(OSError):  # the answer says why
                reduction.send_handle(self._connection, theirs.fileno(), self._process.pid)
            pid = self._expect(Number).value
        try:
            return Worker(ours, pid, log, self)
        except psutil.NoSuchProcess:
            raise _death(-9) from None

    def send(self, command: Command) -> None:
        with contextlib.suppress(OSError):  # the answer says why
            self._connection.send_bytes(msgspec.json.encode(command))

    def ask(self, command: Command, answer: type[T], seconds: float = 900, trail: Trail | None = None) -> T:
        with self._talking:
            self.send(command)
            return self._expect(answer, seconds, trail)

    def _expect(self, answer: type[T], seconds: float = 900, trail: Trail | None = None) -> T:
        message = self.receive(time.monotonic() + seconds, trail)
        assert isinstance(message, answer), message
        return message

    def receive(self, deadline: float, trail: Trail | None) -> Message:
        """The next answer. What the worker reports on the way to it goes to `trail`."""
        with contextlib.suppress(OSError, EOFError):
            while True:
                if time.monotonic() > deadline:
                    self._dump_stack()
                    self.end()
                    raise Died("Timeout", "it did not finish within its time limit")
                if not self._connection.poll(0.1):
                    # A child that the model left running may hold the connection open.
                    if not self.alive and not self._connection.poll():
                        break
                    self._trim_log()
                    continue
                message: Message = _DECODER.decode(self._connection.recv_bytes())
                match message:
                    case Assigned(variables):
                        self._secrets.learn(variables)
                    case Hashed(found):
                        digests.known |= found
                    case Unusable(reason):
                        self.end()  # it answers nothing more
                        raise SetupError(self._secrets.mask(reason))
                    case _:
                        message = self._masked(message)
                        if not (trail and trail.add(message)):
                            return message
        raise _death(self.end(grace=2))

    @property
    def alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def kill(self) -> None:
        """Safe from any thread: whoever waits for this worker sees it die."""
        kill_descendants(self._process)
        with contextlib.suppress(psutil.Error):
            self._process.kill()
        if isinstance(self.parent, subprocess.Popen) and self.parent.stdin:
            self.parent.stdin.close()  # this ends the forks that left the tree when their root died
            if sys.platform != "win32" and self.parent.returncode is None:
                with contextlib.suppress(OSError):  # and this, the children that models left with it
                    os.killpg(self.parent.pid, signal.SIGKILL)

    def end(self, grace: float = 0) -> int:
        """Returns the exit status, which is minus the number of a signal."""
        if self._status is None:
            deadline = time.monotonic() + grace
            while time.monotonic() < deadline and self.alive:
                time.sleep(0.01)
            self.kill()
            self._status = -9
            if isinstance(self.parent, Worker):
                if grace:  # the parent may be busy, so it is asked only when the status matters
                    with contextlib.suppress(Died):
                        self._status = self.parent.ask(Reap(self._process.pid), Number).value
            else:
                self._status = self.parent.wait()
            self._connection.close()
        return self._status

    def output(self) -> str:
        try:
            with self.log.open("rb") as file:
                file.seek(max(0, self.log.stat().st_size - MAX_LOG_BYTES))
                return self._secrets.mask(file.read(MAX_LOG_BYTES).decode(errors="replace"))
        except OSError:
            return ""

    def _masked(self, message: Message) -> Message:
        """All that a worker says passes through here or `output`, before anything keeps it."""
        message = self._secrets.mask_all(message)
        for layer in msgspec.structs.astuple(message):
            if isinstance(layer, dict):
                for key in [key for key in layer if ":$" not in key and self._secrets.mask(key) != key]:
                    del layer[key]
                    layer["unknown:a path with a secret in it"] = UNKNOWABLE
        return message

    def _dump_stack(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(psutil.Error):
                self._process.send_signal(signal.SIGUSR1)
                time.sleep(0.3)

    def _trim_log(self) -> None:
        with contextlib.suppress(OSError):
            if self.log.stat().st_size > MAX_LOG_BYTES:
                os.truncate(self.log, 0)


def _new_log(scratch: Path) -> Path:
    log = scratch / f"{secrets.token_hex(8)}.log"
    log.touch()
    return log


def _death(status: int) -> Died:
    if status == -9:
        return Died("Killed", "its process was killed, as happens when memory runs out")
    if status < 0:
        return Died(signal.Signals(-status).name, f"its process died: {signal.strsignal(-status)}")
    return Died("Exit", f"its process exited with status {status}")
