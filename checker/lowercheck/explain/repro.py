"""Having a worker write a reproducer, and running it before it reaches the user."""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from lowercheck.cache.environment import worker_variables
from lowercheck.errors import LowercheckError
from lowercheck.jobs import Extras, Reproducer, Reproduction
from lowercheck.masking import mask
from lowercheck.results import Result

_WITHOUT_LOWERCHECK = (
    "import runpy, sys; sys.modules['lowercheck'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"
)


def why_not_reproducible(result: Result) -> str | None:
    if result.program:
        return "a command's recipe is not known; register the model to shrink its failure"
    if not result.error:
        return None if result.numerics.status == "mismatch" else "there is neither a crash nor a mismatch"
    if result.error.stage in ("load", "export"):
        return "the model was not exported, so there is no graph to shrink"
    if result.error.type in ("Timeout", "Killed"):
        return "it ran out of time or memory, which a smaller graph would not show"
    return None


def check_vacant(folder: Path) -> None:
    for name in (Reproduction.SCRIPT, Reproduction.TENSORS):
        if os.path.lexists(folder / name):
            raise LowercheckError(f"{folder / name} exists; remove it, or give --repro another folder")


def reproduce(
    lower: Callable[[Extras], Result],
    failure: Result,
    folder: Path,
    *,
    weights: bool,
    seconds: float,
    timeout: float,
) -> Reproduction:
    with tempfile.TemporaryDirectory(prefix="lowercheck-") as name:
        draft = Path(name)
        request = Reproducer(
            folder=name, weights=weights, seconds=seconds, crash=failure.error, numerics=failure.numerics
        )
        if crash := lower(Extras(reproducer=request)).error:
            return Reproduction(problem=f"shrinking stopped with {crash.type}: {crash.message}")
        made = msgspec.json.decode((draft / Reproduction.FILE).read_bytes(), type=Reproduction)
        if (script := draft / Reproduction.SCRIPT).exists():
            script.write_text(mask(script.read_text(encoding="utf-8")), encoding="utf-8")
        made.problem = made.problem or _problem_when_run(draft, made, timeout)
        made.problem = made.problem and mask(made.problem)
        made.files = [_deliver(draft / name, folder) for name in made.files if made.problem is None]
        return made


def _problem_when_run(draft: Path, made: Reproduction, timeout: float) -> str | None:
    """It must fail as the worker's own lowering did."""
    try:
        run = subprocess.run(
            [sys.executable, "-P", "-c", _WITHOUT_LOWERCHECK, Reproduction.SCRIPT],
            cwd=draft,
            env=worker_variables(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return f"its script did not finish within {timeout:g} s"
    if run.returncode == 0:
        return "its script does not fail with ExecuTorch alone"
    said = run.stderr + (signal.Signals(-run.returncode).name if run.returncode < 0 else "")
    if not all(sign in said.replace("\\", "/") for sign in made.signs):
        last = said.strip().rpartition("\n")[2]
        return f"its script fails in another way with ExecuTorch alone: {last}"
    # The script runs the program by its own means, and could be wrong by its own fault.
    found = re.search(r"[Aa]bsolute difference: (\S+)", said)
    if made.difference and not (found and math.isclose(float(found[1]), made.difference, rel_tol=0.1)):
        return f"its script finds another difference than {made.difference:g} with ExecuTorch alone"
    return None


def _deliver(file: Path, folder: Path) -> str:
    target = folder / file.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with file.open("rb") as source, target.open("xb") as copy:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        raise LowercheckError(f"cannot write {target}: {error.strerror}") from error
    return str(target)
