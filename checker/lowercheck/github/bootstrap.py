"""The Action's first step, which gives the others a lowercheck without torch.

It runs as a script before lowercheck is installed, so it imports the standard library alone.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple

LIGHT = "requirements-light.txt"


class Environment(NamedTuple):
    """What an interpreter has installed."""

    python: str
    python_version: list[int]
    versions: dict[str, str]
    lowercheck: str | None  # the package's folder
    extras: dict[str, list[str]]  # the requirements of each of its ExecuTorch's extras
    read_only: bool  # it belongs to the system, or to another user
    site_folders: list[str]


def describe() -> Environment:
    found = {project_name(each.name): each for each in reversed(list(metadata.distributions())) if each.name}
    requirements = (found["executorch"].requires or []) if "executorch" in found else []
    extras: dict[str, list[str]] = {}
    for line in requirements:
        for extra in re.findall(r"extra == .([\w-]+)", line):
            extras.setdefault(project_name(extra), []).append(line.partition(";")[0])
    spec = util.find_spec("lowercheck")
    managed = (
        sys.prefix == sys.base_prefix and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    )
    return Environment(
        python=sys.executable,
        python_version=list(sys.version_info[:2]),
        versions={name: each.version for name, each in found.items()},
        lowercheck=str(Path(spec.origin).parent) if spec and spec.origin else None,
        extras=extras,
        read_only=managed or not os.access(sysconfig.get_path("purelib"), os.W_OK),
        site_folders=[entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))],
    )


def project_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def has_lowercheck(environment: Environment, source: Path) -> bool:
    """The very code in `source`, since builds from different commits can share a version number."""
    light = {project_name(line) for line in (source / LIGHT).read_text("utf-8").split()}
    if environment.lowercheck is None or not light <= environment.versions.keys():
        return False
    package = source / "checker" / "lowercheck"
    copies = {file: environment.lowercheck / file.relative_to(package) for file in package.rglob("*.py")}
    return all(copy.is_file() and copy.read_bytes() == file.read_bytes() for file, copy in copies.items())


class Installer:
    """Adds packages to one interpreter's environment, working in `folder`."""

    def __init__(self, python: str, folder: Path) -> None:
        self.python = python
        self._folder = folder

    def new_environment(self, name: str, *, with_pip: bool = False) -> Installer:
        path = self._folder / name
        if not with_pip and (uv := shutil.which("uv")):
            self._run(uv, "venv", "--quiet", "--allow-existing", "--python", self.python, path)
        else:
            self._run(self.python, "-I", "-m", "venv", path)
        python = path / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        return Installer(str(python), self._folder)

    def layer_over(self, environment: Environment) -> Installer:
        """A new environment that sees the packages of one that cannot be changed."""
        layer = self.new_environment("models", with_pip=True)  # uv would not see the packages below
        (packages, *_) = (self._folder / "models").rglob("site-packages")
        # Not --system-site-packages, which skips over a virtual environment. The plain paths let pip hide
        # the folders from a build, and addsitedir brings in their editable installs.
        folders = environment.site_folders
        lines = [*folders, *(f"import site; site.addsitedir({folder!a})" for folder in folders)]
        (packages / "job.pth").write_text("\n".join(lines), "locale")
        return layer

    def add(self, *arguments: str | Path) -> None:
        """With pip where there is one: it knows the job's mirror, and sees packages that uv does not."""
        pip = (self.python, "-P", "-m", "pip")
        if subprocess.run([*pip, "--version"], cwd=self._folder, capture_output=True).returncode == 0:
            self._run(*pip, "install", "--quiet", *arguments)
        else:
            self.add_with_uv(*arguments)

    def add_with_uv(self, *arguments: str | Path) -> None:
        uv = [shutil.which("uv") or ""]
        if not uv[0]:
            own = self.new_environment("uv")
            own.add("uv")
            uv = [own.python, "-I", "-m", "uv"]
        self._run(*uv, "pip", "install", "--quiet", "--python", self.python, *arguments)

    def add_lowercheck(self, source: Path, *constraints: str | Path) -> None:
        self.add(*constraints, "-r", source / LIGHT)
        self.add("--no-deps", "--force-reinstall", source)

    def _run(self, *command: str | Path) -> None:
        # Outside the checkout, whose own settings would choose where uv gets packages.
        subprocess.run([str(word) for word in command], cwd=self._folder, check=True)


def _tools(source: Path) -> str:
    workspace = Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    # An editable install puts the checkout on the path even under -I.
    sees_checkout = any(Path(entry).resolve().is_relative_to(workspace) for entry in sys.path)
    if not sees_checkout and has_lowercheck(describe(), source):
        return sys.executable
    folder = Path(os.environ["RUNNER_TEMP"], "lowercheck")
    folder.mkdir(exist_ok=True)
    installer = Installer(sys.executable, folder).new_environment("tools")
    installer.add_lowercheck(source)
    return installer.python


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - the job chooses the interpreter
        sys.exit("::error title=lowercheck::Python 3.11 or later is needed. Use actions/setup-python first.")
    if sys.argv[1:] == ["describe"]:
        print(json.dumps(describe()))
        return
    try:
        python = _tools(Path(__file__).resolve().parents[3])
    except subprocess.CalledProcessError:
        sys.exit("::error title=lowercheck::lowercheck could not be installed. The log says why.")
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")


if __name__ == "__main__":
    main()
