"""The Python environment and the variables that workers get, seen without importing torch."""

import os
import re
import site
import sys
from pathlib import Path

from lowercheck.backends import BACKENDS
from lowercheck.cache.digests import digest
from lowercheck.jobs import Project
from lowercheck.version import VERSION

# Model code gets no token, no say in the job's later steps, and no hold on a commit's index.
_WITHHELD = re.compile(
    r"(GITHUB|GH|GH_ENTERPRISE|GITHUB_ENTERPRISE|INPUT(_GITHUB)?)_TOKEN"
    r"|GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|ACTIONS_.*|GIT_(DIR|INDEX_FILE|WORK_TREE)"
)
# A thread pool does not survive a fork, and one thread keeps sums in one order.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# Faulting a copy of a weight in, 4 KiB at a time, takes several times as long as copying it.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_PYTHON_SETTINGS = ("PATH", "OPTIMIZE", "WARNINGS", "HASHSEED")
# Read by native code, unseen.
_NATIVE: tuple[str, ...] = ("ATEN_", "PYTORCH_", "ONEDNN_", "LD_PRELOAD")
_NATIVE += tuple(prefix for backend in BACKENDS.values() for prefix in backend.native_variables)
_REPORTED: tuple[str, ...] = ("executorch", "torch", "torchao")
_REPORTED += tuple(sorted(name for backend in BACKENDS.values() for name in backend.distributions))


def worker_variables() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
    if variables.get("PYTHONPATH"):  # workers run in the config's folder
        entries = variables["PYTHONPATH"].split(os.pathsep)
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in entries)
    return _HUGE_PAGES | {"PYTHONHASHSEED": "0"} | variables | _ONE_THREAD


def overridden_variables() -> dict[str, str | None]:
    """The user's own values of those that a worker has otherwise."""
    return {name: os.environ.get(name) for name in (*_ONE_THREAD, *_HUGE_PAGES, "PYTHONHASHSEED", "TMPDIR")}


class Installation:
    """The installed distributions."""

    def __init__(self) -> None:
        extra = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        folders = dict.fromkeys([*extra, *user, *site.getsitepackages(), *_site_folders_on_path()])
        self._entries = [
            Path(folder, name)
            for folder in folders
            if Path(folder).is_dir()
            for name in sorted(os.listdir(folder))  # noqa: PTH208
            if name.endswith((".dist-info", ".pth")) or name.startswith("__editable__")
        ]

    def versions(self) -> dict[str, str]:
        found = {}
        for entry in reversed(self._entries):  # the first on the path wins
            if entry.suffix == ".dist-info":
                found[_distribution(entry)] = entry.stem.partition("-")[2]
        own = {"lowercheck": VERSION, "python": sys.version.split()[0]}
        return own | {name: found[name] for name in _REPORTED if name in found}

    def stamp(self, project: Project) -> str:
        """Changes with any install, upgrade or removal, but not with the checkout's path."""
        # Python reads these itself. Without assertions, or with warnings as errors, passes behave otherwise.
        variables = worker_variables()
        settings = [variables.get(f"PYTHON{name}", "") for name in _PYTHON_SETTINGS]
        settings += [f"{name}={variables[name]}" for name in sorted(variables) if name.startswith(_NATIVE)]
        parts = [os.fsencode(part) for part in (sys.version, sys.platform, *settings)]
        for entry in self._entries:
            parts.append(os.fsencode(entry.name))
            if entry.is_file():
                parts.append(entry.read_bytes())
            elif _distribution(entry) in _REPORTED:
                parts += _binaries(entry)
        return digest(b"\0".join(parts).replace(os.fsencode(project.work_tree or project.root), b"$root"))


def _distribution(entry: Path) -> str:
    return entry.stem.partition("-")[0].lower().replace("_", "-")


def _binaries(entry: Path) -> list[bytes]:
    """The recorded hashes of libraries and tools that no import names: a rebuild may keep its version."""
    try:
        record = (entry / "RECORD").read_bytes()
    except OSError:
        return []
    # Scripts, in ../bin, hold the environment's path. Only some installers list bytecode, with no hash.
    return sorted(re.findall(rb"/(?<!\.\./)(?:lib|bin/)[^\n]*sha256=[^,]*", record))


def _site_folders_on_path() -> list[str]:
    return [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
