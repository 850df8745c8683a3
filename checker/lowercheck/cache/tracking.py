"""Noting what this process reads, so that the cache can tell when its facts no longer hold."""

import _io
import builtins
import contextlib
import functools
import glob
import inspect
import io
import multiprocessing.process
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from lowercheck.cache.dependencies import INCIDENTAL_VARIABLES, SESSION_VARIABLES, UNKNOWABLE, Observer
from lowercheck.jobs import Layer
from lowercheck.ownership import OWN, SITE, Ownership, is_installed, is_plumbing

# They copy the whole environment for their own subprocesses and proxies, and probe the machine.
_INFRASTRUCTURE = re.compile(
    r"(torch|torchao|executorch|numpy|scipy|sklearn|transformers|huggingface_hub|requests|urllib3|httpx\d?"
    r"|setuptools|_distutils_hack|triton|cuda|threadpoolctl|joblib|psutil|ethosu|cpuinfo)(\.|$)"
)
_KERNEL = ("/proc/", "/sys/")
_MACHINE = (*_KERNEL, "/dev/", "/etc/", "/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/")
# What these read is the import path, or source that an import has noted.
_INTROSPECTION = ("importlib.metadata", "linecache", "inspect")
_PATH_SCANNERS = ("importlib_metadata", "pkg_resources")
_STATUS_READERS = ("observed", "stat", "lstat", "getsize", "getmtime", "getctime")
_DATA_FILE = re.compile(r"\.(?!py$|lock$|log$)[a-z0-9]{1,12}$", re.IGNORECASE)


class Tracker:
    def __init__(self, ownership: Ownership, scratch: str) -> None:
        self._ownership, self._scratch = ownership, scratch
        self._landmarks = (os.path.join(ownership.project.root, ""), *SITE)
        caches = (os.path.expanduser("~/.cache"), os.environ.get("TORCHINDUCTOR_CACHE_DIR"))
        fixed = (*_MACHINE, *(os.path.join(folder, "") for folder in caches if folder))
        self._not_beside = (  # the checkout
            *(os.path.join(entry, "") for entry in sys.path),
            *(folder for folder in fixed if not ownership.project.root.startswith(folder)),
        )
        self._environment = dict(os.environ)
        self._look_afresh()
        self._own: Layer = {}
        self._libraries: Layer = {}
        self._written: set[str] = set()
        self._modules: set[str] = set()
        self._state = threading.local()
        self.libraries_only = True  # none of the user's code has run yet
        self.assigned: dict[str, str | None] = {}  # the variables that the user's code has set
        self.variables_read: set[str] = set()  # by anyone
        self.variables_set: set[str] = set()  # to a new value, by anyone, since the user's code began

    def take(self) -> tuple[Layer, Layer]:
        """What was touched since the last call: outside the installed libraries, and inside them."""
        for module in list(sys.modules.values()):
            path = vars(module).get("__file__") if isinstance(module, type(sys)) else None
            if isinstance(path, str) and path not in self._modules and os.path.isabs(path):
                self._modules.add(path)
                self._note_module(path)
        taken = self._own, self._libraries
        self._own, self._libraries = {}, {}
        self._look_afresh()
        return taken

    def after_fork(self) -> None:
        self._look_afresh()

    def _look_afresh(self) -> None:
        self._observer, self._since = Observer(self._ownership.project, self._environment), time.time_ns()

    def note(self, kind: str, path: object, *, library: bool = False) -> None:
        """`kind` is "file" for its content, "exists", "status", "entries" of a folder, "link" or "module"."""
        if getattr(self._state, "busy", False) or not isinstance(path, str | bytes | os.PathLike):
            return
        self._state.busy = True
        try:
            full = _absolute(path)
            installed = is_installed(full)
            if full in self._written or full.startswith(self._scratch) or (installed and kind != "file"):
                return
            above = any(mark.startswith(os.path.join(full, "")) for mark in self._landmarks)
            if above and kind in ("exists", "file"):
                return  # resolving any path looks at the folders above it
            layer = self._libraries if installed or library else self._own
            name = self._observer.name(full)
            key = f"{kind}:{name}"
            fixed = installed or self.libraries_only or os.path.join(full, "").startswith(self._not_beside)
            if name == full and not fixed:
                # It may lie beside the checkout, and another checkout has other neighbours.
                layer["checkout:"] = self._observer.value("checkout:")
            if not key.isascii() and key.encode(errors="replace").decode() != key:
                layer["file:a name that is not UTF-8"] = UNKNOWABLE
            elif key not in layer:
                layer[key] = self._observer.value(key)
        except (OSError, ValueError):  # no working folder, or no path at all
            pass
        finally:
            self._state.busy = False

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        """For reads that only decide how fast things go."""
        self._state.busy = True
        try:
            yield
        finally:
            self._state.busy = False

    def _give_up(self) -> None:
        self._own["file:whatever a subprocess read"] = UNKNOWABLE

    def _note_module(self, path: str) -> None:
        """Libraries' modules are noted afterwards, which costs an import nothing."""
        if is_plumbing(path) and not path.startswith(OWN):
            return  # Python's version stands for the standard library
        if is_installed(path) or not path.endswith(".py"):
            self.note("file", path)
            with self.unobserved(), contextlib.suppress(OSError):
                if os.stat(path).st_ctime_ns >= self._since:
                    self._libraries[f"file:{self._observer.name(path)}"] = UNKNOWABLE

    def install(self) -> None:
        builtins.open = io.open = _before(io.open, self._opened)
        io.open_code = _io.open_code = _before(io.open_code, self._opened_code)
        os.open = _before(os.open, self._opened_raw)
        looks = {
            "exists": ("stat", "lstat", "access"),
            "entries": ("listdir", "scandir"),
            "link": ("readlink",),
        }
        for kind, names in looks.items():
            for name in names:
                setattr(os, name, _before(getattr(os, name), functools.partial(self._looked, kind)))
        _update_copies()
        variables = type(os.environ)
        variables.__getitem__ = _before(variables.__getitem__, self._read_variable)  # type: ignore[method-assign]
        variables.__iter__ = _before(variables.__iter__, self._listed_variables)  # type: ignore[method-assign]
        variables.__setitem__ = _before(variables.__setitem__, self._set_variable)  # type: ignore[method-assign]
        variables.__delitem__ = _before(variables.__delitem__, self._set_variable)  # type: ignore[method-assign]
        subprocess.Popen.__init__ = _before(subprocess.Popen.__init__, self._ran)  # type: ignore[method-assign]
        for name in ("system", "fork"):
            if hasattr(os, name):
                setattr(os, name, _before(getattr(os, name), self._ran))
        process = multiprocessing.process.BaseProcess  # a DataLoader's workers, whoever starts them
        process.start = _before(process.start, lambda _: self._give_up())  # type: ignore[method-assign]

    def _opened(self, file: object = None, mode: str = "r", *_: object, **__: object) -> None:
        self._touched(file, creates="w" in mode, reads="r" in mode or "+" in mode, if_new="x" in mode)

    def _opened_code(self, path: object = None) -> None:
        """How `runpy`, `pkgutil.get_data`, imports from a zip and import hooks read."""
        if isinstance(path, str) and not path.endswith(".pyc") and not is_installed(path):
            self.note("file", path)

    def _opened_raw(self, path: object = None, flags: int = 0, *_: object, **options: object) -> None:
        if options.get("dir_fd") is None:
            creates, if_new = bool(flags & os.O_TRUNC), bool(flags & os.O_EXCL)
            self._touched(path, creates=creates, reads=not flags & os.O_WRONLY, if_new=if_new)

    def _touched(self, path: object, *, creates: bool, reads: bool, if_new: bool) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        if creates or (if_new and not os.path.lexists(path)):
            self._written.add(_absolute(path))
        elif reads and not self._is_incidental(path, "file"):
            self.note("file", path)

    def _looked(self, kind: str, path: object = ".", *_: object, **options: object) -> None:
        if options.get("dir_fd") is None and not self._is_incidental(path, kind):
            self.note(kind, path)
            # Whoever checks for a file of weights may go on to open it from native code.
            if kind == "exists":
                self.suspect(path)
                asked, caller = _plumbing()[-2:]
                if asked.f_code.co_name in _STATUS_READERS and not is_installed(caller.f_code.co_filename):
                    self.note("status", path)

    def suspect(self, path: object) -> None:
        """Note a path that native code may read, if it looks like a data file's."""
        if isinstance(path, str | os.PathLike) and not getattr(self._state, "busy", False):
            text = os.fspath(path)
            if isinstance(text, str) and _DATA_FILE.search(text):
                self.note("file", text)

    def _is_incidental(self, path: object, kind: str) -> bool:
        """A library's look at the machine, at its own cache, or along the import path."""
        if getattr(self._state, "busy", False) or not isinstance(path, str | bytes | os.PathLike):
            return True
        if self.libraries_only and kind != "file":
            return True
        caller = _caller()
        if not is_installed(caller.f_code.co_filename) and not caller.f_code.co_filename.startswith("<"):
            return _through(_INTROSPECTION)
        text = os.fsdecode(path)
        machine = _KERNEL if kind == "file" and not self.libraries_only else _MACHINE
        if text.startswith(machine) and not self._ownership.user_file(text):
            return True
        if _through((*_INTROSPECTION, *_PATH_SCANNERS, "tempfile", "pkgutil", "shutil", "ctypes.util")):
            return kind != "file" or not _through(("shutil",))
        return kind != "file" and text.startswith(os.path.join(tempfile.gettempdir(), "torchinductor"))

    def _read_variable(self, _: object, name: object) -> None:
        caller = _caller()
        by_library = is_installed(caller.f_code.co_filename)
        text = os.fsdecode(name) if isinstance(name, str | bytes) else ""
        infrastructure = by_library and self._is_infrastructure(caller)
        if infrastructure and _copying():
            return
        self.variables_read.add(text)
        if by_library and (INCIDENTAL_VARIABLES if infrastructure else SESSION_VARIABLES).fullmatch(text):
            return
        key = f"variable:{text}"
        self._own.setdefault(key, self._observer.value(key))

    def _set_variable(self, _: object, name: str, value: str | None = None) -> None:
        if not self.libraries_only and value != self._environment.get(name):
            self.variables_set.add(name)
        if not self.libraries_only and self._ownership.user_file(_caller().f_code.co_filename):
            self.assigned[name] = value

    def _listed_variables(self, _: object) -> None:
        if not self._is_infrastructure(_caller()):
            self._own.setdefault("variables:", self._observer.value("variables:"))

    def _is_infrastructure(self, frame: FrameType) -> bool:
        if not is_installed(frame.f_code.co_filename) and not self.libraries_only:
            return is_plumbing(frame.f_code.co_filename)
        return self.libraries_only or bool(_INFRASTRUCTURE.match(frame.f_globals.get("__name__") or ""))

    def _ran(self, _: object = None, args: object = None, *__: object, **___: object) -> None:
        caller = _caller().f_code.co_filename
        if not is_installed(caller) and not is_plumbing(caller):
            self._give_up()
        elif isinstance(args, list | tuple) and not self.libraries_only:
            for argument in args[1:]:  # as when a library has ffmpeg decode the user's file
                if isinstance(argument, str | os.PathLike) and self._ownership.user_file(
                    os.fsdecode(argument)
                ):
                    self.suspect(argument)


def _absolute(path: Any) -> str:
    text = os.fsdecode(path)
    above, dots, rest = text.rpartition(os.sep + os.pardir + os.sep)
    # After a symbolic link, `..` leads to the folder above its target.
    return os.path.abspath(os.path.join(os.path.realpath(above + dots), rest) if dots else text)


def _update_copies() -> None:
    """Parts of the standard library took their own references before the functions were wrapped."""
    for module, name in (("bz2", "_builtin_open"), ("tarfile", "bltn_open")):
        if module in sys.modules:
            setattr(sys.modules[module], name, io.open)
    globber = getattr(glob, "_StringGlobber", None)  # behind `Path.glob` in Python 3.13
    for name in ("scandir", "lstat"):
        if inspect.isbuiltin(getattr(globber, name, None)):
            setattr(globber, name, staticmethod(getattr(os, name)))


def _before(function: Callable[..., Any], observe: Callable[..., None]) -> Any:
    @functools.wraps(function)
    def observed(*args: Any, **kwargs: Any) -> Any:
        observe(*args, **kwargs)
        return function(*args, **kwargs)

    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if function in supporting:
            supporting.add(observed)
    # pathlib and others keep these functions in classes, where a plain function would become a method.
    return (
        observed
        if hasattr(function, "__get__")
        else functools.update_wrapper(functools.partial(observed), function)
    )


def _plumbing() -> list[FrameType]:
    """The frames from here up to and including the first that is not plumbing."""
    frames = [sys._getframe(1)]
    while is_plumbing(frames[-1].f_code.co_filename) and frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames


def _caller() -> FrameType:
    return _plumbing()[-1]


def _through(modules: tuple[str, ...]) -> bool:
    return any(frame.f_globals.get("__name__") in modules for frame in _plumbing())


def _copying() -> bool:
    return any(frame.f_code.co_name in ("copy", "__iter__") for frame in _plumbing())
