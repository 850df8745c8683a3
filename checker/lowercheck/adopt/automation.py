"""The workflow and the pre-commit entry that run a config."""

import re
import shlex
import textwrap
from importlib.resources import files
from pathlib import Path, PurePosixPath

import yaml

from lowercheck.compare.git import GitError, git
from lowercheck.config.load import CONFIG_NAMES
from lowercheck.config.yaml_text import inline

HOOKS_FILE = ".pre-commit-config.yaml"
HOOK_TYPES = ("pre-commit", "pre-merge-commit")  # git runs only the second for a merge


def check_name(config: PurePosixPath) -> str:
    """Tells apart the workflows and hooks of several configs. `config` is relative to the repository."""
    words = re.findall(r"[A-Za-z0-9_]+", str(config.with_suffix("")))
    return "-".join(["lowercheck", *(word for word in words if word != "lowercheck")])


def workflow_text(repository: Path, config: PurePosixPath) -> str:
    text = files(__package__).joinpath("workflow.yml").read_text(encoding="utf-8")
    text = text.replace("branches: [main]", f"branches: {inline([_default_branch(repository)])}")
    if str(config) in CONFIG_NAMES:
        return text
    text = text.replace("name: lowercheck\n", f"name: {check_name(config)}\n", 1)
    return f"{text}        with:\n          config: {inline(str(config))}\n"


def hook_entry(config: PurePosixPath) -> str:
    """A local hook, which runs the lowercheck of the project's own environment, like the published one."""
    command = ["lowercheck", "check", *([] if str(config) in CONFIG_NAMES else ["--config", str(config)])]
    alias = "" if check_name(config) == "lowercheck" else "      alias: lowercheck\n"  # for SKIP=lowercheck
    return (
        "- repo: local\n"
        "  hooks:\n"
        f"    - id: {check_name(config)}\n{alias}"
        f"      name: {check_name(config)}\n"
        f"      entry: {inline(shlex.join(command))}\n"
        "      language: system\n"
        "      pass_filenames: false\n"
        "      always_run: true\n"
        "      stages: [pre-commit, pre-merge-commit, manual]\n"
    )


def has_hook(content: bytes, config: PurePosixPath) -> bool:
    return bool(
        re.search(rf"(?m)^[^#\n]*\bid: *['\"]?{check_name(config)}(-isolated)?(?![\w-])".encode(), content)
    )


def with_hook(content: bytes, entry: str) -> bytes | None:
    """A pre-commit config with the entry appended, or None where appending would not mean just that."""
    first = re.search(rb"(?m)^( *)- +repo:", content)
    addition = "\n" * (not content.endswith(b"\n")) + textwrap.indent(
        entry, first[1].decode() if first else ""
    )
    extended = content + addition.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()
    try:
        before, after = yaml.safe_load(content), yaml.safe_load(extended)
        wanted = before | {"repos": [*(before["repos"] or []), *yaml.safe_load(entry)]}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return None
    return extended if after == wanted else None


def _default_branch(repository: Path) -> str:
    """The remote's, or else the usual name that the repository has."""
    try:
        found = git(
            repository,
            "for-each-ref",
            "--format=%(if)%(symref)%(then)%(symref:lstrip=3)%(else)%(refname:lstrip=2)%(end)",
            "--sort=-symref",
            "refs/remotes/origin/HEAD",
            "refs/heads/main",
            "refs/heads/master",
        )
    except GitError:
        found = ""
    return found.partition("\n")[0] or "main"
