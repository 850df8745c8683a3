"""Python classes for a serialised TOSA graph. tosa-tools has not shipped its own since 2026.11."""

import runpy
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from lowercheck.backends.tosa.tools import find_tool


def _generated() -> SimpleNamespace:
    compiler, schema = find_tool("flatc"), find_tool("tosa.fbs")
    if not (compiler and schema):
        raise ImportError("tosa-tools has no schema")
    with tempfile.TemporaryDirectory() as folder:
        command = [compiler, "--python", "--gen-onefile", "-o", folder, schema]
        subprocess.run(command, check=True, capture_output=True)
        return SimpleNamespace(**runpy.run_path(str(Path(folder, "tosa_generated.py"))))


tosa = _generated()
Attribute, DType, Op = tosa.Attribute, tosa.DType, tosa.Op
