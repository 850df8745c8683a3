"""Running a command's Python in this process, as a new interpreter would run it."""

import atexit
import contextlib
import gc
import importlib.machinery
import importlib.metadata
import io
import logging
import multiprocessing
import os
import random
import re
import runpy
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType

import numpy
import psutil
import torch

from lowercheck.config.commands import Invocation
from lowercheck.isolation.guard import disposable_paths
from lowercheck.isolation.mirror import Mirror
from lowercheck.isolation.redirecting import Redirection
from lowercheck.jobs import Isolation
from lowercheck.worker import warming
from lowercheck.worker.context import Context


class CommandError(Exception):
    """The command cannot be run, or has not given lowercheck all that it must check."""


def in_checkout(context: Context, words: Sequence[str]) -> list[str]:
    """At the base, an absolute path into the work tree means the base's own file."""
    project = context.ownership.project
    inside = re.compile(rf"(?<![^=:,]){re.escape(project.work_tree or project.root)}(?![^/\\])")
    return [inside.sub(lambda _: project.root, word) for word in words]


def prepare(
    context: Context, invocation: Invocation, variables: Mapping[str, str | None], scratch: str
) -> None:
    """Undo what makes a worker differ. `variables` has the user's own values of those that it overrides."""
    project = context.ownership.project
    for name, value in {**variables, **invocation.variables}.items():
        if name == "TMPDIR" and project.work_tree:
            continue  # a base must not replace what the head has left there
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    os.environ["PWD"], tempfile.tempdir = project.folder, None
    with context.tracker.unobserved():
        tempfile.gettempdir()
        if project.isolation:
            _keep_from_the_users_files(project.isolation, scratch)
    added = filter(None, invocation.variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = [str(Path(entry).absolute()) for entry in added]
    context.imports.enter_project()
    del sys.path[: len(project.python_path)]
    with context.tracker.unobserved():
        warming.allow_threads(_usual_threads())  # their number decides the order of sums, and so the bytes
    logging.root.handlers.clear()  # or the script's `basicConfig` would do nothing
    atexit._clear()
    # A script that sets no seed may get any. With this one, the base's weights are the head's.
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(0)


def _usual_threads() -> int:
    """What torch would have started with."""
    asked = (os.environ.get(name, "") for name in ("MKL_NUM_THREADS", "OMP_NUM_THREADS"))
    physical = psutil.cpu_count(logical=False) or 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else physical
    return min(
        physical, usable, next((int(text) for text in asked if text.isdecimal() and int(text)), physical)
    )


def _keep_from_the_users_files(isolation: Isolation, scratch: str) -> None:
    """Those outside the work tree too: the head has just written its program there, perhaps."""
    own, *caches = disposable_paths(isolation)
    redirection = Redirection(Mirror(isolation.folder), (scratch + os.sep, own), tuple(caches))
    redirection.install()
    for owner in (torch, torch.export):  # they write natively
        redirection.wrap(owner, "save", (1,))


def launch(context: Context, invocation: Invocation) -> None:
    kind, subject, args, _, interpreter = invocation
    if interpreter and Path(interpreter).name != interpreter and not context.ownership.project.work_tree:
        with context.tracker.unobserved():
            if Path(interpreter).parent.resolve() != Path(sys.executable).parent.resolve():
                raise CommandError(
                    f"{interpreter} is not lowercheck's Python: install and run lowercheck there"
                )
    sys.argv = ["-c" if kind == "code" else subject, *args]
    main = sys.modules["__main__"] = ModuleType("__main__")
    if kind in ("module", "code"):
        sys.path.insert(0, str(Path.cwd()))
    if kind == "module":
        runpy._run_module_as_main(subject)  # type: ignore[attr-defined]
    elif kind == "code":
        exec(compile(subject, "<string>", "exec", dont_inherit=True), vars(main))
    elif kind == "console" and (
        entries := importlib.metadata.entry_points(group="console_scripts", name=subject)
    ):
        sys.exit(entries[subject].load()())
    else:
        path = Path(subject).absolute() if kind == "script" else _python_program(subject)
        main.__file__ = str(path)
        loader = main.__loader__ = importlib.machinery.SourceFileLoader("__main__", str(path))
        sys.path.insert(0, str(path.resolve().parent))
        exec(loader.get_code("__main__") or "", vars(main))


def _python_program(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise CommandError(f"there is no program {name} in lowercheck's environment or on the PATH")
    with Path(found).open("rb") as file:
        first, second = file.readline(1000), file.readline(1000)
    # An installer starts Python through `sh` where its path is long or has a space.
    if not first.startswith(b"#!") or not (b"python" in first or second.startswith(b"'''exec'")):
        raise CommandError(f"lowercheck can watch only Python, and {name} is not Python")
    return Path(found).absolute()


def wind_down() -> None:
    """What an interpreter does as it ends, since any of it may complete a file."""
    threading._shutdown()  # type: ignore[attr-defined]
    for child in multiprocessing.active_children():
        if not child.daemon:
            child.join()
    atexit._run_exitfuncs()
    writers = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [each for each in gc.get_objects() if type(each) in writers]:
        with contextlib.suppress(ValueError, OSError):  # it is closed, or nobody reads the pipe
            file.flush()


def return_to_project(context: Context) -> None:
    """Back to where the config's own references, such as `samples`, mean what they say."""
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115  (the script's may be files)
    logging.disable()  # and so may its handlers
    warming.keep_to_one_thread()
    os.chdir(context.ownership.project.folder)
    context.imports.enter_project()


def descriptors(context: Context) -> set[int]:
    with context.tracker.unobserved(), contextlib.suppress(OSError):
        return {int(entry.name) for entry in Path("/dev/fd").iterdir() if entry.exists()}
    return set()


def release_descriptors(numbers: Iterable[int]) -> None:
    """In a fork, which must not keep the script's pipes open, or its files locked."""
    import fcntl

    nothing = os.open(os.devnull, os.O_RDWR)
    for number in numbers:
        with contextlib.suppress(OSError):
            is_only_read = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if not (is_only_read and stat.S_ISREG(os.fstat(number).st_mode)):
                os.dup2(nothing, number)
