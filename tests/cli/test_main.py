"""The error boundary, on disks that are really read-only or full, in a namespace of the test's own."""

import shutil
import subprocess
import sys

import pytest

ISOLATED = ["unshare", "--map-root-user", "--mount"]
READ_ONLY = 'mount --bind "$PWD" "$PWD" && mount -o remount,bind,ro "$PWD" && cd "$PWD"'
FULL = (
    "mount -t tmpfs -o size=64k none ../disk && cp -r . ../disk && cd ../disk && ! cat /dev/zero >filler 2>&-"
)
FILES = "cat lowercheck.baseline.yaml old.json; ls -A | grep tmp"
OLD = "version: 1\n"

pytestmark = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode,
    reason="it needs Linux's mount namespaces",
)


@pytest.mark.parametrize(
    ("disk", "cause", "args", "status"),
    [
        (READ_ONLY, "Read-only file system", "check", 1),
        (READ_ONLY, "Read-only file system", "check --emit out", 2),
        (FULL, "No space left", "check", 1),
        (FULL, "No space left", "accept", 2),
        (FULL, "No space left", "check --format json --output old.json", 2),
    ],
    ids=range(5),
)
@pytest.mark.slow
def test_the_cause_is_named_and_no_file_is_harmed(cold, disk, cause, args, status):
    (cold.path.parent / "disk").mkdir()
    cold.write("lowercheck.baseline.yaml", OLD)
    cold.write("old.json", "{}\n")
    script = f'{disk} || exit; "$0" -P -m lowercheck {args} >&2; echo $?; {FILES}'
    run = subprocess.run(
        [*ISOLATED, "sh", "-c", script, sys.executable], cwd=cold.path, capture_output=True, text=True
    )
    assert run.stdout == f"{status}\n{OLD}{{}}\n", run.stderr
    assert cause in run.stderr
    assert "Traceback" not in run.stderr
