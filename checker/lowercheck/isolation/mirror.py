"""A private image of the file system, which copies a file only when something is about to read it.

Until then a stand-in holds its place: an empty folder, or a sparse file with the right size and time.
All state is on disk, because lowercheck and its workers share it.
"""

import contextlib
import errno
import hashlib
import itertools
import json
import os
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Flag, auto
from pathlib import Path
from typing import NamedTuple

from lowercheck.files import HOUSEKEEPING, locked

_MAX_LINKS = 40
_AHEAD_ENTRIES = 5000


class Use(Flag):
    """What a call is about to do with a path."""

    LOOK = 0
    READ = auto()  # it needs the content, or a folder's entries
    CHANGE = auto()
    DISCARD = auto()  # the content goes
    NAME = auto()  # it means a symbolic link itself, not its target


class _StandIn(NamedTuple):
    path: str
    source: str
    stamp: str | None  # None for a folder


class Mirror:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._top, self._marks = os.path.join(folder, "tree"), os.path.join(folder, "marks")
        self._inside, self._lock = os.path.join(self._top, ""), Path(folder, "marks.lock")
        self._blind = Path(folder, "blind")

    def create(self, work_tree: str) -> str:
        """Returns the empty folder that is the work tree's image. Those above it are stand-ins."""
        os.mkdir(self._marks)
        self._lock.touch()
        os.makedirs(self.image(work_tree))
        below = work_tree
        while (above := os.path.dirname(below)) != below:
            self._mark(_StandIn(self.image(above), above, None))
            below = above
        return self.image(work_tree)

    def image(self, path: str) -> str:
        return os.path.normpath(self._inside + os.path.splitdrive(path)[1].lstrip(os.sep))

    def original(self, path: str) -> str:
        """The inverse of `image`. Any other path stays as it is."""
        return path[len(self._top) :] if path.startswith(self._inside) else path

    def lend(self, source: str, path: str) -> None:
        """Put a stand-in for `source` at `path`, which does not exist."""
        status = os.lstat(source)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self.link_target(source, os.readlink(source)), path)
        elif stat.S_ISCHR(status.st_mode):  # such as /dev/null
            os.symlink(source, path)
        elif stat.S_ISDIR(status.st_mode):
            os.mkdir(path)
            self._mark(_StandIn(path, source, None))
        elif stat.S_ISREG(status.st_mode):
            with open(path, "wb") as file:
                file.truncate(status.st_size)
            os.chmod(path, status.st_mode & 0o777 | 0o600)
            os.utime(path, ns=(0, status.st_mtime_ns))  # any read moves an access time this old
            self._mark(_StandIn(path, source, _stamp(path)))

    def link_target(self, link: str, target: str) -> str:
        """Where the image of the user's `link` must lead: never out of the mirror."""
        return self.image(os.path.normpath(os.path.join(os.path.dirname(link), target)))

    def prepare(self, path: str, use: Use) -> str:
        """Make an absolute path ready for this use. Returns it without symbolic links."""
        path = self._walk(path, follow=Use.NAME not in use)
        if use & (Use.READ | Use.DISCARD):
            self._settle(path, keep=Use.DISCARD not in use)
        return path

    def holds(self, path: str) -> bool:
        return path.startswith(self._inside)

    def readable(self, path: str) -> str:
        """A path with the content that `path` has or would get. Nothing is copied."""
        if not self.holds(path):
            return path
        real = self._walk(path, follow=True)
        stand_in = self._stand_in(real)
        if stand_in and not stand_in.stamp:
            self._settle(real)
        return stand_in.source if stand_in and stand_in.stamp == _stamp(real) else path

    def list_ahead(self, folder: str) -> None:
        """For readers that nothing announces: they find a stand-in, and `used_unseen` finds them."""

        def nearest_first() -> Iterator[None]:
            waiting = deque([folder])
            while waiting:
                self._settle(here := waiting.popleft())
                with contextlib.suppress(OSError), os.scandir(here) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                            waiting.append(entry.path)
                        elif entry.is_symlink() and self.holds(target := self._walk(entry.path, follow=True)):
                            waiting += [target] * os.path.isdir(target)
                        yield

        deque(itertools.islice(nearest_first(), _AHEAD_ENTRIES), maxlen=0)

    def used_unseen(self) -> set[str]:
        """The originals of the stand-ins that were read, changed or moved with no call to `prepare`."""
        stand_ins = filter(None, map(self._read_mark, os.listdir(self._marks)))
        return {self.original(one.path) for one in stand_ins if one.stamp and one.stamp != _stamp(one.path)}

    def expect_unseen_reads(self) -> None:
        """Find out whether `used_unseen` would notice them: some disks keep no access times."""
        with tempfile.NamedTemporaryFile(dir=self.folder, buffering=0) as probe:
            probe.write(b".")
            os.utime(probe.name, ns=(0, 0))
            probe.seek(0)
            probe.read()
            if not os.stat(probe.name).st_atime_ns:
                self._blind.touch()

    def may_miss_reads(self) -> bool:
        return self._blind.exists()

    def copy_now(self, originals: Iterable[str]) -> None:
        for path in originals:
            self.prepare(self.image(path), Use.READ)

    def _walk(self, path: str, *, follow: bool) -> str:
        """Resolve as the system would, filling in the folders on the way."""
        here, links = os.path.splitdrive(path)[0] + os.sep, 0
        parts = _parts(path)
        while parts:
            step = os.path.normpath(os.path.join(here, parts.pop()))
            if self.holds(step) and not os.path.lexists(step) and os.path.isdir(here):
                self._settle(here)
            if (parts or follow) and links < _MAX_LINKS and os.path.islink(step):
                target, links = os.readlink(step), links + 1
                parts += _parts(target)
                step = os.path.splitdrive(target)[0] + os.sep if os.path.isabs(target) else here
            here = step
        return here

    def _settle(self, path: str, *, keep: bool = True) -> None:
        """Turn a stand-in into the real thing."""
        if not (stand_in := self._stand_in(path)):
            return
        if not stand_in.stamp and os.path.isdir(path):
            os.listdir(path)  # a watched process must not ask for this while it holds the lock
        with locked(self._lock):
            if not self._stand_in(path):
                return
            if not stand_in.stamp:
                self._list(stand_in)
            elif _stamp(path) != stand_in.stamp:
                return  # too late: the mark stays, for `used_unseen`
            elif keep:
                self._copy(stand_in)
            os.unlink(os.path.join(self._marks, _mark_name(path)))

    def _list(self, folder: _StandIn) -> None:
        with contextlib.suppress(PermissionError, FileNotFoundError):
            for name in os.listdir(folder.source):
                path = os.path.join(folder.path, name)
                if name not in HOUSEKEEPING and not os.path.lexists(path):
                    try:
                        self.lend(os.path.join(folder.source, name), path)
                    except OSError as error:  # one odd entry must not hide its neighbours
                        if error.errno == errno.ENOSPC:
                            raise

    def _copy(self, file: _StandIn) -> None:
        """In place, since a program may compare the file that it opens with the one that it looked at."""
        try:
            shutil.copyfile(file.source, file.path)
        except OSError:
            self.lend(file.source, file.path)
            raise
        status = os.stat(file.source)
        os.utime(file.path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _mark(self, stand_in: _StandIn) -> None:
        draft = os.path.join(self.folder, "mark")
        with open(draft, "w", encoding="ascii") as file:
            json.dump(stand_in, file)  # it can hold a name that is not UTF-8
        os.replace(draft, os.path.join(self._marks, _mark_name(stand_in.path)))

    def _stand_in(self, path: str) -> _StandIn | None:
        return self._read_mark(_mark_name(path))

    def _read_mark(self, name: str) -> _StandIn | None:
        try:
            with open(os.path.join(self._marks, name), "rb") as file:
                return _StandIn(*json.load(file))
        except FileNotFoundError:
            return None


def _mark_name(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def _parts(path: str) -> list[str]:
    """The last comes first."""
    return [part for part in reversed(os.path.splitdrive(path)[1].split(os.sep)) if part]


def _stamp(path: str) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return "gone"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_atime_ns}"
