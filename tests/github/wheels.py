"""A folder of wheels, so that real pip and uv can install with no network."""

import os
import re
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from tests.github.workflow import ROOT

_INSTALLERS_OWN = ("INSTALLER", "REQUESTED", "direct_url.json")
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def fill(folder):
    """With this environment's copies of what lowercheck needs to be built and to start."""
    waiting = [*(ROOT / "requirements-light.txt").read_text().split(), "setuptools"]
    seen = set()
    while waiting:
        requirement = Requirement(waiting.pop())
        if requirement.name in seen or (
            requirement.marker and not requirement.marker.evaluate({"extra": ""})
        ):
            continue
        seen.add(requirement.name)
        installed = metadata.distribution(requirement.name)
        waiting += installed.requires or []
        files = {
            str(file): file.read_binary()
            for file in installed.files
            if file.parts[0] != ".." and file.name not in _INSTALLERS_OWN and file.suffix != ".pyc"
        }
        add(folder, installed.name, installed.version, installed.requires or [], files)


def add(folder, name, version, requires=(), files=None):
    """Without `files`, a package that only a resolver can use."""
    stem = f"{re.sub('[-.]', '_', name).lower()}-{version}"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Requires-Dist: {line}" for line in requires]
    headers += [
        f"Provides-Extra: {extra}" for extra in set(re.findall('extra == "(.+?)"', " ".join(requires)))
    ]
    files = (files or {}) | {
        f"{stem}.dist-info/METADATA": "\n".join(headers) + "\n",
        f"{stem}.dist-info/WHEEL": _WHEEL,
        f"{stem}.dist-info/RECORD": "",
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(f'"{path}",,\n' for path in files)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


def offline(folder):
    """The variables that confine both installers to the folder."""
    (folder / "uv.toml").write_text(f"no-index = true\nfind-links = ['{folder}']\n")
    return {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_CONSTRAINT": "",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_FIND_LINKS": str(folder),
        "PIP_NO_COMPILE": "0",  # pip reads the variables of its --no options backwards
        "PIP_NO_INDEX": "1",
        "UV_CACHE_DIR": str(folder / "uv-cache"),
        "UV_CONFIG_FILE": str(folder / "uv.toml"),
        "UV_OFFLINE": "1",
    }
