"""The record of what this process has read, by which the cache tells when its facts no longer hold."""

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Collection, Iterator
from types import CodeType

from lowercheck.cache.dependencies import ABSENT, UNKNOWABLE, Lookup
from lowercheck.cache.digests import digest
from lowercheck.cache.outline import WatchedFunctions, outline
from lowercheck.jobs import Layer
from lowercheck.ownership import OWN, SITE, Ownership, is_installed, is_plumbing

MACHINE = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/")
_KINDS_FOR_A_FILE = ("file", "exists", "size", "status", "link")
_DATA_FILE = re.compile(r"\.(?!py$|lock$|log$)[a-z0-9]{1,12}$", re.IGNORECASE)


class Tracker:
    def __init__(self, ownership: Ownership, scratch: str) -> None:
        self.ownership, self._scratch = ownership, scratch
        self._roots = (os.path.join(ownership.project.root, ""), *SITE)
        caches = (os.path.expanduser("~/.cache"), os.environ.get("TORCHINDUCTOR_CACHE_DIR"))
        fixed = (*MACHINE, *(os.path.join(folder, "") for folder in caches if folder))
        self._same_for_any_checkout = (
            *(os.path.join(entry, "") for entry in sys.path),
            *(folder for folder in fixed if not ownership.project.root.startswith(folder)),
        )
        self._environment = dict(os.environ)
        self.look_afresh()
        self._own: Layer = {}
        self._libraries: Layer = {}
        self._written: set[str] = set()
        self._made_folders: tuple[str, ...] = ()
        self._files_read: set[str] = set()  # by name, without those that were merely suspected
        self.changed: dict[str, None] = {}  # all that was written, added to or removed, in order
        self._modules: set[str] = set()
        self._sources: dict[str, tuple[bytes, list[WatchedFunctions]]] = {}
        self._outlines: Layer = {}
        self._state = threading.local()
        self.libraries_only = True  # none of the user's code has run yet
        self.variables_read: set[str] = set()
        self.assigned: dict[str, str | None] = {}  # variables with a new value since the user's code began

    def take(self) -> tuple[Layer, Layer]:
        """What was touched since the last call: outside the installed libraries, and inside them."""
        for module in list(sys.modules.values()):
            path = vars(module).get("__file__") if isinstance(module, type(sys)) else None
            if isinstance(path, str) and path not in self._modules and os.path.isabs(path):
                self._modules.add(path)
                self._note_module(path)
        taken = self._own, self._libraries
        self._own, self._libraries = {}, {}
        self.look_afresh()
        return taken

    def outlines(self) -> Layer:
        """The user's code that has run so far."""
        layer = {}
        for path, (source, imports) in self._sources.items():
            idle = set.intersection(*(functions.idle() for functions in imports))
            key = f"outline:{' '.join(sorted(idle))}:{self._lookup.name(path)}"
            if key not in self._outlines:
                self._outlines[key] = digest(outline(source, idle))
            layer[key.encode(errors="replace").decode()] = self._outlines[key]
        return layer

    def look_afresh(self) -> None:
        """Forget the folders' entries that were looked up so far, as a new fork must."""
        self._lookup = Lookup(self.ownership.project, self._environment)
        self._since = time.time_ns()

    def give_up(self, cause: str) -> None:
        """The facts of this run rest on something that cannot be looked up, so they will not be reused."""
        self._own[f"unknown:{cause}"] = UNKNOWABLE

    @property
    def observing(self) -> bool:
        return not getattr(self._state, "busy", False)

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        """For what has no bearing on the facts."""
        before, self._state.busy = not self.observing, True
        try:
            yield
        finally:
            self._state.busy = before

    def note(self, kind: str, path: object, *, library: bool = False, suspected: bool = False) -> None:
        """`kind` is one of those that `Lookup` looks up for a path."""
        if not self.observing or not isinstance(path, str | bytes | os.PathLike):
            return
        with self.unobserved(), contextlib.suppress(OSError, ValueError):  # no working folder, or no path
            full = absolute(path)
            installed = is_installed(full)
            if self._is_own_making(full) or full.startswith(self._scratch) or (installed and kind != "file"):
                return
            above = any(mark.startswith(os.path.join(full, "")) for mark in self._roots)
            if above and kind in ("exists", "link", "file"):
                return  # resolving any path looks at the folders above it
            layer = self._libraries if installed or library else self._own
            name = self._lookup.name(full)
            key = f"{kind}:{name}"
            if kind == "file" and not suspected:
                self._files_read.add(name)
            fixed = (
                installed
                or self.libraries_only
                or os.path.join(full, "").startswith(self._same_for_any_checkout)
            )
            if name == full and not fixed:
                # It may lie beside the checkout, and another checkout has other neighbours.
                layer["checkout:"] = self._lookup.value("checkout:")
            if not key.isascii() and key.encode(errors="replace").decode() != key:
                self.give_up("a name that is not UTF-8")
            elif key not in layer:
                layer[key] = self._lookup.value(key)

    def suspect(self, path: object) -> None:
        """Note a path that native code may read, if it looks like a data file's."""
        if isinstance(path, str | bytes | os.PathLike) and _DATA_FILE.search(os.fsdecode(path)):
            self.note("file", path, suspected=True)

    def note_source(self, path: str, source: bytes, code: CodeType) -> None:
        """One of the user's modules, which was compiled from `source` and is about to run."""
        known, imports = self._sources.setdefault(os.path.abspath(path), (source, []))
        imports.append(WatchedFunctions(code))
        if known != source:
            self.give_up("a module that changed between two imports")

    def is_source(self, path: str) -> bool:
        return os.path.abspath(path) in self._sources

    def note_variable(self, name: str | None) -> None:
        """`None` for the list of their names."""
        key = "variables:" if name is None else f"variable:{name}"
        self._own.setdefault(key, self._lookup.value(key))

    def assign(self, name: str, value: str | None) -> None:
        if not self.libraries_only and (name in self.assigned or value != self._environment.get(name)):
            self.assigned[name] = value

    def wrote(self, path: str, *, is_folder: bool = False) -> None:
        """From here on the file holds only what this run put there."""
        self._written.add(absolute(path))
        self.changes(path)
        if is_folder and not absolute(path).startswith((self._scratch, *self._made_folders)):
            self._made_folders += (os.path.join(absolute(path), ""),)

    def changes(self, path: str) -> None:
        self.changed[absolute(path)] = None

    def has_written(self, path: str) -> bool:
        return absolute(path) in self._written

    def settle_outputs(self, programs: Collection[str]) -> None:
        """A command may look for its output, or name it, before writing it. That must not spoil its entry."""
        self.look_afresh()
        with self.unobserved():
            changed = {self._lookup.name(path) for path in self.changed}
            folders = {self._lookup.name(os.path.dirname(path)) for path in self.changed}
            judged = {self._lookup.name(path) for path in programs}
            before = dict(self._own)
            for key in before:
                kind, _, name = key.partition(":")
                if kind in ("entries", "times") and name in folders:
                    self._own[key] = self._lookup.value(key)
                elif (
                    name in changed
                    and kind in _KINDS_FOR_A_FILE
                    and (kind != "file" or name not in self._files_read)
                ):
                    del self._own[key]
                    if name not in judged:
                        states = {
                            before.get(f"file:{name}", ABSENT),
                            self._lookup.value(f"file:{name}"),
                            ABSENT,
                        }
                        self._own[f"output:{name}"] = " ".join(sorted(states))
            self._own |= {f"program:{name}": self._lookup.value(f"file:{name}") for name in judged}

    def _is_own_making(self, path: str) -> bool:
        """As is all in a folder that this run made, whichever tool put it there."""
        return path in self._written or (
            path.startswith(self._made_folders) and os.path.realpath(path).startswith(self._made_folders)
        )

    def _note_module(self, path: str) -> None:
        """Libraries' modules are noted afterwards, which costs an import nothing."""
        if is_plumbing(path) and not path.startswith(OWN):
            return  # Python's version stands for the standard library
        if is_installed(path) or not path.endswith(".py"):
            self.note("file", path)
            with self.unobserved(), contextlib.suppress(OSError):
                if os.stat(path).st_ctime_ns >= self._since:
                    self._libraries[f"file:{self._lookup.name(path)}"] = UNKNOWABLE


def absolute(path: "str | bytes | os.PathLike[str] | os.PathLike[bytes]") -> str:
    text = os.fsdecode(path)
    above, dots, rest = text.rpartition(os.sep + os.pardir + os.sep)
    # After a symbolic link, `..` leads to the folder above its target.
    return os.path.abspath(os.path.join(os.path.realpath(above + dots), rest) if dots else text)
