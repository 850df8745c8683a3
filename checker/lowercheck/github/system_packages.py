"""Adding a backend's system packages, such as a driver, to a Debian or Ubuntu runner."""

import os
import shutil
import subprocess
from collections.abc import Iterable

from lowercheck.github.runner import say


def add_system_packages(names: Iterable[str]) -> None:
    """Without them a check has weaker evidence, so a failure is only a warning."""
    if not shutil.which("apt-get") or not (missing := sorted(set(filter(_is_missing, names)))):
        return
    as_root = ["sudo", "-n"] if os.geteuid() else []
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    try:
        subprocess.run([*apt, "update"], check=False)  # one unreachable source need not be ours
        subprocess.run([*apt, "install", "--yes", "--no-install-recommends", *missing], check=True)
    except (OSError, subprocess.CalledProcessError):
        say(
            "warning",
            f"{' and '.join(missing)} could not be installed, so some programs may be simulated and not run.",
        )


def _is_missing(name: str) -> bool:
    status = subprocess.run(
        ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", name], capture_output=True
    )
    return b"installed" not in status.stdout.split()
