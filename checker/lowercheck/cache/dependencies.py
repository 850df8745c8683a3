"""What a run can depend on. A dependency is a key, `KIND:NAME`, whose value can be looked up at any time.

Workers note the value when they first touch the thing. The cache looks it up again, without torch.

The kinds that name a path: the content of a `file`, or of an imported `source`; its `outline`; whether it
`exists`; its `size`; its `status`, with its times; a `link`'s target; a folder's `entries`, or their `times`
too; and what an import would find for a `module`. An `output`, or a `program`, is what a command wrote.
"""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Mapping

from lowercheck.cache.digests import digest, digest_of
from lowercheck.files import HOUSEKEEPING
from lowercheck.jobs import Project

ABSENT = "-"
UNKNOWABLE = "?"  # a value that no lookup gives, for something that cannot be checked
# These differ between a shell, a hook and CI. They count when the user's code reads them, not a library.
SESSION_VARIABLES = re.compile(
    r"_|PATH|PATHEXT|(OLD)?PWD|HOME|USER(NAME)?|LOGNAME|LNAME|SHELL|SHLVL|HOSTNAME|COLUMNS|LINES|CI|TZ"
    r"|TERM(INFO)?(_.*)?|(NO|FORCE)_COLOR|COLOR(TERM|FGBG)|LANG(UAGE)?|LC_.*|TE?MP(DIR)?|XDG_.*"
    r"|PYTHONPATH|LOWERCHECK_CACHE_DIR|TORCHINDUCTOR_CACHE_DIR"
)
# So do these, but a library other than torch and its like may be reading one for the user.
INCIDENTAL_VARIABLES = re.compile(
    rf"{SESSION_VARIABLES.pattern}|(GIT|GITHUB|RUNNER|PRE_COMMIT|PYTEST|SSH|VIRTUAL_ENV)(_.*)?"
)
OUTPUTS = ("output:", "program:")
_PREFIXES = {"$prefix/": os.path.join(sys.prefix, ""), "$base/": os.path.join(sys.base_prefix, "")}


def satisfies(key: str, recorded: str, now: str) -> bool:
    """What a command wrote may be as it found it or as it left it."""
    return now in recorded.split() if key.startswith(OUTPUTS) else now == recorded != UNKNOWABLE


def _status(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _entry(entry: os.DirEntry[str], kind: str) -> str:
    times = _status(entry.stat()) if kind == "times" and (entry.is_file() or entry.is_dir()) else ""
    return f"{entry.name}/{entry.is_dir()}/{times}"


class Lookup:
    """Looks dependencies up. It remembers folders' entries, so use one for one moment."""

    def __init__(
        self,
        project: Project,
        environment: Mapping[str, str],
        hash_file: Callable[[str, os.stat_result], str] = digest_of,
    ) -> None:
        self._folder, self._root = project.folder, os.path.join(project.root, "")
        self._checkout = project.work_tree or project.root
        self._environment, self._hash_file = environment, hash_file
        self._stems: dict[str, dict[str, list[str]]] = {}
        self._mirror = None
        if project.isolation:
            from lowercheck.isolation.mirror import Mirror  # only a base's run needs the import

            self._mirror = Mirror(project.isolation.folder)

    def name(self, path: str) -> str:
        """A name for an absolute path that holds in another checkout and another environment."""
        if self._mirror and not (path + os.sep).startswith(self._root):
            path = self._mirror.original(path)
        for token, prefix in _PREFIXES.items():
            if path.startswith(prefix) and not self._root.startswith(prefix):
                return token + path[len(prefix) :]
        return os.path.relpath(path, self._folder) if (path + os.sep).startswith(self._root) else path

    def path(self, name: str) -> str:
        for token, prefix in _PREFIXES.items():
            if name.startswith(token):
                return prefix + name[len(token) :]
        return os.path.join(self._folder, name)

    def value(self, key: str) -> str:
        kind, _, name = key.partition(":")
        if kind == "variable":
            text = self._environment.get(name)
            # A one-way digest, since a variable may hold a secret.
            return ABSENT if text is None else hashlib.sha256(os.fsencode(text)).hexdigest()
        if kind == "checkout":
            return digest(os.fsencode(self._checkout))
        if kind == "variables":
            names = (name for name in self._environment if not INCIDENTAL_VARIABLES.fullmatch(name))
            return digest(os.fsencode("\0".join(sorted(names))))
        try:
            return self._outline(name) if kind == "outline" else self._of_path(kind, self.path(name))
        except (OSError, ValueError, SyntaxError, RecursionError):
            return ABSENT

    def _outline(self, name: str) -> str:
        from lowercheck.cache.outline import outline  # a run with no edit is spared the import

        idle, _, name = name.partition(":")
        with open(self.path(name), "rb") as file:
            return digest(outline(file.read(), set(idle.split())))

    def _of_path(self, kind: str, path: str) -> str:
        content = self._mirror.readable(path) if self._mirror else path
        path = path if kind in ("module", "link") else content
        if kind == "module":
            return self._module(path)
        if kind == "link":
            target = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
            return digest(os.fsencode(self.name(target)))
        if kind in ("entries", "times"):
            with os.scandir(path) as found:
                entries = [_entry(entry, kind) for entry in found if entry.name not in HOUSEKEEPING]
            return digest(os.fsencode("\0".join(sorted(entries))))
        status = os.stat(path)
        if kind in ("status", "size"):
            return _status(status) if kind == "status" else str(status.st_size)
        if stat.S_ISDIR(status.st_mode):
            return "folder"
        if kind == "exists" or path == os.devnull:
            return "file"
        return self._hash_file(path, status) if stat.S_ISREG(status.st_mode) else UNKNOWABLE  # a pipe, say

    def _module(self, path: str) -> str:
        """What an import of this path's last part would find in its folder."""
        folder, module = os.path.split(path)
        if folder not in self._stems:
            stems: dict[str, list[str]] = {}
            for entry in sorted(os.listdir(folder)):
                if "." not in entry or entry.endswith((".py", ".pyc", ".so", ".pyd")):
                    stems.setdefault(entry.partition(".")[0], []).append(entry)
            self._stems[folder] = stems
        found = self._stems[folder].get(module, [])
        is_package = module in found and os.path.isfile(os.path.join(path, "__init__.py"))
        return " ".join([*found, *["package"] * is_package]) or ABSENT
