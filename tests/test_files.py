import os
import subprocess
import sys
from pathlib import Path

import pytest

from lowercheck.errors import LowercheckError
from lowercheck.files import write_atomically

WRITE = """
import os, pathlib, resource, signal, sys
from lowercheck.files import write_atomically
{fault}
write_atomically(pathlib.Path(sys.argv[1]), b"new" * 1000)
"""


@pytest.mark.parametrize(
    "fault",
    [
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",  # as on a disk that fills up
    ],
)
def test_a_write_that_is_cut_short_leaves_the_old_content(tmp_path, fault):
    file = tmp_path / "baseline.yaml"
    file.write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", WRITE.format(fault=fault), file], capture_output=True)
    assert (done.returncode != 0, file.read_text()) == (True, "old")


def test_a_link_and_the_files_mode_survive(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_place_that_cannot_be_written_is_named():
    with pytest.raises(LowercheckError, match="cannot write"):
        write_atomically(Path(os.devnull, "results.json"), b"")
