"""With stand-ins for apt-get and its kin, since a test must not change the machine."""

import os

import pytest

from lowercheck.github.system_packages import add_system_packages


@pytest.fixture
def apt(tmp_path, monkeypatch):
    scripts = {
        "sudo": 'shift; exec "$@"',
        "dpkg-query": '[ "$3" = present ] && echo installed || echo not-installed',
        "apt-get": f'echo "$@" >> "{tmp_path}/log"; case "$*" in *broken*) exit 100;; esac',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "log"


def test_only_what_is_missing_is_installed(apt):
    add_system_packages(["present"])
    assert not apt.exists()
    add_system_packages(["present", "driver", "driver"])
    assert apt.read_text().splitlines() == ["-qq update", "-qq install --yes --no-install-recommends driver"]


def test_a_failure_is_a_warning(apt, capfd):
    add_system_packages(["broken"])
    assert "broken could not be installed" in capfd.readouterr().err
