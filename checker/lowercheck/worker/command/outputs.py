"""The programs that a command has written, and the signs of one that the observer did not see."""

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from executorch.exir import ExecutorchProgramManager

from lowercheck.jobs import Finished
from lowercheck.results import Finding
from lowercheck.worker.command.launching import CommandError
from lowercheck.worker.compat import emitted, entry_points
from lowercheck.worker.compat.patching import wrap_attribute
from lowercheck.worker.context import Context

_MARK = "LOWERCHECK_UNSEEN"
_STARTS = ("subprocess.Popen", "os.system", "os.spawn", "os.posix_spawn")
_ADVICE = "Give lowercheck the Python command that does the export."


class Outputs:
    def __init__(self, context: Context, scratch: Path, is_observed: Callable[[], bool]) -> None:
        self._context, self._is_observed, self._pid = context, is_observed, os.getpid()
        self._mark = scratch / f"unseen-{self._pid}"
        self._began, self._has_children = time.time() - 0.02, False  # a file's clock is coarser
        self._problem: str | None = None
        # Each one's digest, and those of its .ptd files.
        self._programs: list[tuple[str, dict[str, str]]] = []

    def watch(self) -> None:
        def emitting(step: entry_points.Step) -> Any:
            if os.getpid() != self._pid:
                self._mark.touch()
            elif not self._is_observed():
                self._problem = "it emits a program without `to_executorch`, where it cannot be watched"
            return step()

        def starting(variables: Mapping[str, str] | None) -> None:
            if not self._is_observed():  # a backend's compiler writes no program
                self._has_children = True
                self._tell_children(variables)

        def start(stock: Callable[[BaseProcess], None], process: BaseProcess) -> None:
            starting(None)
            stock(process)

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _STARTS:
                starting(arguments[3] if event == "subprocess.Popen" else None)
            elif event == "os.exec" and os.getpid() == self._pid:
                raise CommandError(f"it hands over to another program, which cannot be watched. {_ADVICE}")

        self._tell_children(None)
        entry_points.intercept("emit", emitting)
        sys.addaudithook(audit)
        wrap_attribute(BaseProcess, "start", start)  # which raises none of those events

    @property
    def count(self) -> int:
        return len(self._programs)

    def add(self, program: ExecutorchProgramManager, digest: str) -> None:
        data = {name: hashlib.sha256(content).hexdigest() for name, content in emitted.data_files(program)}
        self._programs.append((digest, data))

    def match_files(self, end: Finished) -> CommandError | None:
        """Finds each program's file. Returns what is wrong, if the command has made another."""
        tracker, ownership, problem = self._context.tracker, self._context.ownership, self._problem
        with tracker.unobserved():
            paths = dict.fromkeys([*tracker.changed, *(self._new_files() if self._has_children else ())])
            written = {path: digest for path in paths if (digest := _digest(path))}
            if self._mark.exists():
                problem = f"it emits a program in a child process, where it cannot be watched. {_ADVICE}"
        names = {path: ownership.user_file(path) or Path(path).name for path in written}
        free = sorted(written, key=lambda path: ownership.user_file(path) is None)
        for digest, data in self._programs:
            path = next((path for path in free if written[path] == digest), None)
            free = [other for other in free if other != path]
            end.files.append(names[path] if path else None)
            lost = [name for name, each in data.items() if path and each not in written.values()]
            messages = (
                f"the program needs its weights in `{name}`, which the command did not write" for name in lost
            )
            end.findings.append([Finding(level="warning", kind="program", message=text) for text in messages])
        known = {each for digest, data in self._programs for each in (digest, *data.values())}
        for path in (path for path, digest in written.items() if digest not in known):
            problem = problem or f"it wrote {names[path]}, whose bytes no `to_executorch` in its process gave"
        tracker.settle_outputs(written)
        return CommandError(problem) if problem else None

    def _tell_children(self, given: Mapping[str, str] | None) -> None:
        """Behind the back of `os.environ`, which stays the script's own."""
        own = str(Path(__file__).with_name("in_children"))
        with self._context.tracker.unobserved():
            paths = (os.environ if given is None else given).get("PYTHONPATH", "").removeprefix(own)
            variables = {
                _MARK: str(self._mark),
                "PYTHONPATH": own + (os.pathsep + paths.lstrip(os.pathsep)) * bool(paths),
            }
            for name, value in variables.items():
                os.putenv(name, value)
            if isinstance(given, MutableMapping):
                given.update(variables)

    def _new_files(self) -> Iterator[str]:
        """A child that is not Python, or that ignores its environment, leaves no mark."""
        for folder, folders, names in os.walk(self._context.ownership.project.root):
            folders[:] = [name for name in folders if name not in (".git", "site-packages")]
            for path in (Path(folder, name) for name in names if name.endswith(".pte")):
                with contextlib.suppress(FileNotFoundError):
                    if path.stat().st_mtime >= self._began:
                        yield str(path)


def _digest(path: str) -> str | None:
    """For a program or its weights, whatever the file is called."""
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        return None
    with Path(path).open("rb") as file:
        start = file.read(8)
        is_flatbuffer = start[4:6] in (b"ET", b"FT") and start[6:].isdigit() and b"\0" in start
        if not is_flatbuffer and not path.endswith((".pte", ".ptd")):
            return None
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()
