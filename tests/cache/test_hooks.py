"""Each test has a process of its own, since an audit hook cannot be removed."""

import subprocess
import sys

import pytest

START = """
import os, shutil, sys
from lowercheck.cache import hooks
from lowercheck.cache.tracking import Tracker
from lowercheck.isolation import python_calls
from lowercheck.isolation.guard import Guard
from lowercheck.jobs import Isolation, Project
from lowercheck.ownership import Ownership

here, scratch = os.getcwd(), sys.argv[1]
tracker = Tracker(Ownership(Project(folder=here, root=here, python_path=())), scratch)
hooks.install(tracker)
tracker.libraries_only = False
"""
AT_A_BASE_WITHOUT_SECCOMP = """
with tracker.unobserved():
    guard = Guard(Isolation(folder=scratch, protected=()))
    root = guard.mirror.create(here)
python_calls.watch(guard, root, tracker.unobserved)
"""


@pytest.fixture(params=["", AT_A_BASE_WITHOUT_SECCOMP], ids=["head", "base"])
def tracked(request, tmp_path):
    """Runs code beside a file `data`, and gives the keys that it depends on."""
    repo, scratch = tmp_path / "repo", tmp_path / "scratch"
    repo.mkdir()
    scratch.mkdir()
    (repo / "data").write_text("123")

    def run(code):
        script = f"{START}{request.param}{code}\nprint(*tracker.take()[0])"
        command = [sys.executable, "-c", script, scratch]
        return subprocess.check_output(command, cwd=repo, text=True).split()

    return run


def test_a_size_that_the_code_asked_for_counts(tracked):
    assert "size:data" in tracked("os.path.getsize('data')")


def test_a_link_can_be_copied_as_a_link(tracked, tmp_path):
    (tmp_path / "repo/link").symlink_to("data")
    assert "link:link" in tracked("shutil.copy2('link', 'copy', follow_symlinks=False)")
    assert (tmp_path / "repo/copy").is_symlink()
