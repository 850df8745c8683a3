"""Telling the tracker what the process does: by audit events, and by wrappers where Python raises none."""

import contextlib
import functools
import glob
import inspect
import multiprocessing.process
import os
import sys
import tempfile
from collections.abc import Callable

from lowercheck.cache.callers import TOOLCHAIN, Caller
from lowercheck.cache.dependencies import INCIDENTAL_VARIABLES, SESSION_VARIABLES
from lowercheck.cache.tracking import MACHINE, Tracker
from lowercheck.intercepting import UNAUDITED, call_first
from lowercheck.ownership import is_installed

# What these read is the import path, or source that an import has noted.
_INTROSPECTION = ("importlib.metadata", "inspect", "traceback", "warnings")
_PATH_SCANNERS = ("importlib_metadata", "pkg_resources")
_TOOLCHAIN = tuple(f"{name}." for name in TOOLCHAIN)
_OWN_TOOLS = ("lowercheck.backends.", "lowercheck.worker.verify.runner")  # a runner's files are noted
_MACHINE_PROBES = ("platform", "ctypes.util", "uuid")
# What a call of `stat` tells whoever asked for these. For any other function, whether the file exists.
_REVEALED = {None: "status", "getsize": "size"} | dict.fromkeys(
    ("stat", "lstat", "getmtime", "getctime", "getatime"), "status"
)


def install(tracker: Tracker) -> None:
    hooks = _Hooks(tracker)
    listeners: dict[str, Callable[..., None]] = {
        "open": hooks.opened,
        "os.listdir": hooks.listed,
        "os.scandir": hooks.scanned,
        "os.mkdir": hooks.made_folder,
        "os.remove": hooks.removed,
        "os.rename": hooks.renamed,
        "os.link": hooks.linked,
        "os.putenv": hooks.set_variable,
        "os.unsetenv": hooks.set_variable,
        "sqlite3.connect": hooks.opened_database,
        "ctypes.dlopen": hooks.loaded_library,
        "ctypes.dlsym": hooks.found_function,
        "subprocess.Popen": hooks.ran,
        **dict.fromkeys(("os.system", "os.exec", "os.spawn", "os.posix_spawn"), hooks.ran),
        **dict.fromkeys(("os.fork", "os.forkpty"), hooks.forked),
        **dict.fromkeys(("socket.connect", "socket.sendto", "socket.getaddrinfo"), hooks.connected),
    }

    def audit(event: str, args: tuple[object, ...]) -> None:
        if event in listeners and tracker.observing:
            listeners[event](*args)

    before = functools.partial(call_first, when=lambda: tracker.observing)
    sys.addaudithook(audit)
    for name in UNAUDITED:
        before(os, name, functools.partial(hooks.looked, name))
    before(os, "fstat", hooks.looked_at_open_file)
    before(os, "open", hooks.opened_in_folder)  # its event leaves the folder out
    before(type(os.environ), "__getitem__", hooks.read_variable)
    before(type(os.environ), "__iter__", hooks.listed_variables)
    # A DataLoader's workers, whoever starts them. Unless they are forks, they raise no event.
    before(multiprocessing.process.BaseProcess, "start", lambda _: tracker.give_up("a subprocess"))
    globber = getattr(glob, "_StringGlobber", None)  # Python 3.13's has its own reference
    if globber and inspect.isbuiltin(getattr(globber, "lstat", None)):
        globber.lstat = staticmethod(os.lstat)


class _Hooks:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    def opened(self, file: object, _: object, flags: int) -> None:
        path = _path(file)
        if (
            not path
            or "__pycache__" in path
            or (path.endswith(".py") and is_installed(path) and Caller().is_importing)
        ):
            return  # a library's modules are noted afterwards
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._tracker.changes(path)
        if flags & (os.O_TRUNC | os.O_EXCL):
            with self._tracker.unobserved():
                succeeds = not os.path.lexists(path) or (not flags & os.O_EXCL and os.access(path, os.W_OK))
            if succeeds:
                self._tracker.wrote(path)
            else:
                self._note("exists", path, Caller())
        elif not flags & os.O_WRONLY:
            self._note("file", path, Caller())

    def opened_in_folder(
        self, path: object, flags: int, *_: object, dir_fd: int | None = None, **__: object
    ) -> None:
        if dir_fd is not None:
            self.opened(self._resolved(path, dir_fd), None, flags)

    def opened_database(self, name: object) -> None:
        path = (_path(name) or "").removeprefix("file:").partition("?")[0]
        if path not in ("", ":memory:"):
            for suffix in ("", "-wal"):
                self._tracker.note("file", path + suffix)

    def listed(self, folder: object) -> None:
        if not (caller := Caller()).is_importing:  # for which the finder notes each name that is tried
            self._note("entries", self._resolved(folder), caller)

    def scanned(self, folder: object) -> None:
        # Whoever holds the entries can ask for their times, unseen. `glob` and `walk` give only names.
        caller = Caller()
        self._note("entries" if caller.asked_for else "times", self._resolved(folder), caller)

    def looked(
        self, function: str, path: object, *_: object, dir_fd: int | None = None, **__: object
    ) -> None:
        if self._tracker.libraries_only:
            return
        caller, found = Caller(), self._resolved(path, dir_fd)
        if caller.within("makedirs", "mkdir"):
            return  # the folder is there afterwards, whatever they saw
        if caller.through("linecache"):  # it opens only what exists
            self._note("file", found, caller)
        elif self._note("exists", found, caller):
            self._tracker.suspect(found)  # whoever checks for weights may go on to open them natively
            if function in ("lstat", "readlink"):
                self._tracker.note("link", found)
            if function in ("stat", "lstat"):
                self._note_status(found, caller)

    def looked_at_open_file(self, fd: int) -> None:
        if not (caller := Caller()).is_infrastructure and not caller.asked_for:
            self._note_status(self._resolved(fd), caller)

    def made_folder(self, path: object, _: object, folder: int) -> None:
        with self._tracker.unobserved():
            if (
                (found := self._resolved(path, folder))
                and not os.path.lexists(found)
                and os.path.isdir(os.path.dirname(found) or ".")
            ):
                self._tracker.wrote(found, is_folder=True)

    def removed(self, path: object, folder: int) -> None:
        if found := self._resolved(path, folder):
            self._tracker.changes(found)

    def renamed(self, source: object, target: object, source_folder: int, target_folder: int) -> None:
        old, new = self._resolved(source, source_folder), self._resolved(target, target_folder)
        if old and new and "__pycache__" not in new:
            self._tracker.note("file", old)
            self._tracker.changes(new)
            if self._tracker.has_written(old) and not os.path.isdir(old):
                self._tracker.wrote(new)

    def linked(self, source: object, _: object, folder: int, __: object) -> None:
        self._tracker.note("file", self._resolved(source, folder))

    def loaded_library(self, name: object) -> None:
        if (path := _path(name)) and os.sep in path and not is_installed(path):
            self._note("file", path, Caller())

    def found_function(self, *_: object) -> None:
        if not self._tracker.libraries_only and not Caller().is_library:
            self._tracker.give_up("a native function")

    def ran(self, program: object, arguments: object = (), *__: object) -> None:
        caller = Caller()
        if (
            self._tracker.libraries_only
            or caller.through(*_MACHINE_PROBES)
            or caller.module.startswith(_OWN_TOOLS)
        ):
            return
        # Their own tools, such as flatc, come with their release. A compiler reads the user's headers.
        is_own = caller.module.startswith(_TOOLCHAIN) or (caller.is_infrastructure and caller.acts_alone)
        if caller.is_lowercheck:
            is_own = is_installed(_path(program) or "")  # unlike a team's command or runner
        if not is_own or caller.module.endswith("cpp_extension"):
            self._tracker.give_up("a subprocess")
        elif isinstance(arguments, list | tuple):
            for path in filter(None, map(_path, arguments[1:])):  # as when ffmpeg decodes the user's file
                if self._tracker.ownership.user_file(path):
                    self._tracker.suspect(path)

    def forked(self) -> None:
        if not Caller().is_lowercheck:
            self._tracker.give_up("a subprocess")

    def connected(self, *_: object) -> None:
        if not self._tracker.libraries_only:
            self._tracker.give_up("the network")

    def read_variable(self, _: object, key: object) -> None:
        caller, name = Caller(), _path(key) or ""
        infrastructure = caller.is_infrastructure or self._tracker.libraries_only
        if infrastructure and caller.within("copy", "__iter__"):
            return
        self._tracker.variables_read.add(name)
        ignored = INCIDENTAL_VARIABLES if infrastructure else SESSION_VARIABLES
        if not ((caller.is_library or infrastructure) and ignored.fullmatch(name)):
            self._tracker.note_variable(name)

    def listed_variables(self, _: object) -> None:
        if not self._tracker.libraries_only and not Caller().is_infrastructure:
            self._tracker.note_variable(None)

    def set_variable(self, name: object, value: object = None) -> None:
        self._tracker.assign(_path(name) or "", _path(value))

    def _note(self, kind: str, path: str | None, caller: Caller) -> bool:
        if counts := bool(path and not self._is_incidental(kind, path, caller)):
            self._tracker.note(kind, path)
        return counts

    def _note_status(self, path: str | None, caller: Caller) -> None:
        # The big libraries ask for the size of a file that they then read.
        if (kind := _REVEALED.get(caller.asked_for)) and not caller.is_infrastructure:
            self._tracker.note(kind, path)

    def _is_incidental(self, kind: str, path: str, caller: Caller) -> bool:
        """A look at source for a traceback, or a library's at the machine, its cache or the import path."""
        libraries_only = self._tracker.libraries_only
        if libraries_only and kind != "file":
            return True
        if caller.through("linecache"):
            return self._tracker.is_source(path) or is_installed(path) or "<" in os.path.basename(path)
        if caller.through(*_INTROSPECTION, "tempfile"):
            return kind != "file" or caller.is_library
        if not caller.is_library and not libraries_only:
            return False
        if caller.module.startswith(_PATH_SCANNERS) or caller.through(*_MACHINE_PROBES):
            return True
        if caller.module.startswith(_OWN_TOOLS) and not path.startswith("/proc/"):
            return False  # they look at the machine's drivers so that the result depends on them
        if path.startswith(MACHINE) and not self._tracker.ownership.user_file(path):
            with self._tracker.unobserved():
                is_data = not path.startswith(("/proc/", "/sys/")) and os.path.isfile(path)
            return libraries_only or kind != "file" or not is_data
        inductor = os.path.join(tempfile.tempdir or "", "torchinductor")
        return kind != "file" and (caller.within("which") or path.startswith(inductor))

    def _resolved(self, path: object, folder: int | None = None) -> str | None:
        """The path of a name, of a descriptor, or of a name in a descriptor's folder."""
        descriptor, name = (path, "") if isinstance(path, int) else (folder, _path(path or "."))
        if name is None or descriptor is None or descriptor < 0 or os.path.isabs(name):
            return name
        with self._tracker.unobserved(), contextlib.suppress(OSError):
            opened = os.readlink(f"/proc/self/fd/{descriptor}")
            return os.path.normpath(os.path.join(opened, name)) if os.path.isabs(opened) else None
        if not Caller().is_infrastructure:
            self._tracker.give_up("a file known only by its descriptor")
        return None


def _path(value: object) -> str | None:
    return os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else None
