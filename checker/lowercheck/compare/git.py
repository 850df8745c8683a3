"""Running git, and the two questions that every run asks of it."""

import os
import subprocess
from pathlib import Path

from lowercheck.errors import LowercheckError

# A hook inherits these. With them, a command aimed at another tree would read or write the pending index.
_TIED_TO_ONE_REPOSITORY = (
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)


class GitError(LowercheckError):
    """git failed or is missing."""


def git(folder: Path, *args: str, index: Path | None = None, timeout: float | None = None) -> str:
    """What git prints, without the last line break. `index` stands in for the repository's own."""
    environment = {name: value for name, value in os.environ.items() if name not in _TIED_TO_ONE_REPOSITORY}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    try:
        done = subprocess.run(
            ["git", "-C", folder, *_in_workspace(folder), *args],
            stdin=subprocess.DEVNULL,
            env=environment,
            capture_output=True,
            timeout=timeout,
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git took more than {timeout} s") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise GitError(f"git: {said or f'exit status {done.returncode}'}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _in_workspace(folder: Path) -> list[str]:
    """In a container job the runner's user owns the checkout, and git uses it only if it is named.

    `-c safe.directory` would need git 2.38, and an entry for each submodule.
    """
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and (root := repository_root(folder)) and root.is_relative_to(Path(workspace).resolve()):
        return [f"--git-dir={root / '.git'}", f"--work-tree={root}"]
    return []


def git_fields(folder: Path, *args: str, index: Path | None = None) -> list[str]:
    """For a command that is given `-z`."""
    return git(folder, *args, index=index).split("\0")[:-1]


def git_folders(work_tree: Path) -> list[Path]:
    """Its own git directory, and the one that it shares with linked work trees."""
    options = ("--git-dir", "--git-common-dir")
    return [(work_tree / git(work_tree, "rev-parse", option)).resolve() for option in options]


def repository_root(path: Path) -> Path | None:
    """The top of the work tree that holds `path`, a file or a folder."""
    # Not `git rev-parse`: this needs no process, and works where git is missing or distrusts the owner.
    start = _folder(path).resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def head_commit(path: Path) -> str | None:
    """None outside a repository, and before its first commit."""
    return find_commit(path, "HEAD") if repository_root(path) else None


def find_commit(path: Path, revision: str) -> str | None:
    """The id of the commit that `revision` names, if the repository at `path` has it."""
    try:
        return commit_id(_folder(path), revision)
    except GitError:
        return None


def commit_id(folder: Path, revision: str) -> str:
    return git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent
