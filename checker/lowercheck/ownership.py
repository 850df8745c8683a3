"""Whose a file is: the user's, a library's or lowercheck's."""

import functools
import os
import site
import sys
import sysconfig

from lowercheck.jobs import Project


def _folders(*paths: str) -> tuple[str, ...]:
    return tuple(
        {os.path.join(form(path), "") for path in paths for form in (os.path.abspath, os.path.realpath)}
    )


OWN = _folders(os.path.dirname(__file__))
SITE = _folders(
    *site.getsitepackages(),
    site.getusersitepackages(),
    *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))),
)
_STANDARD = _folders(sysconfig.get_path("stdlib"))


def is_installed(path: str) -> bool:
    return path.startswith(SITE + _STANDARD + OWN)


def is_plumbing(path: str) -> bool:
    """The standard library and lowercheck, which only pass a call on."""
    return path.startswith(("<frozen", *OWN)) or (path.startswith(_STANDARD) and not path.startswith(SITE))


class Ownership:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._roots = _folders(project.root)
        self.user_file = functools.cache(self._user_file)

    def _user_file(self, path: str) -> str | None:
        """The path from the config's folder, for a file in the user's repo."""
        if path.startswith("<") or is_installed(path):
            return None
        path = os.path.normpath(os.path.join(self.project.folder, path))
        if not path.startswith(self._roots) or path.startswith(_toolchain()):
            return None
        return os.path.relpath(path, self.project.folder).replace(os.sep, "/")

    def library_file(self, path: str) -> str:
        for folder in (*SITE, *_STANDARD):
            if path.startswith(folder):
                return path[len(folder) :].replace(os.sep, "/")
        return "/".join(path.split(os.sep)[-3:])


@functools.cache
def _toolchain() -> tuple[str, ...]:
    """An ExecuTorch that is built from a submodule of the repo is still not the user's code."""
    modules = (sys.modules[name] for name in ("torch", "executorch.exir") if name in sys.modules)
    torch, *exir = [os.path.dirname(module.__file__ or "") for module in modules]
    return _folders(torch, *(os.path.dirname(folder) for folder in exir))
