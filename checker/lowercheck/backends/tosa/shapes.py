"""Fixing the dynamic sizes of a serialised TOSA graph, which the reference model cannot run as it is."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lowercheck.backends.tosa.tools import find_tool
from lowercheck.worker.compat.runtime import Aborted


def resolved(graph: bytes, shapes: Sequence[Sequence[int]]) -> bytes:
    from lowercheck.backends.tosa.graph import Editor

    with tempfile.TemporaryDirectory() as folder:
        model, case = Path(folder, "model.tosa"), Path(folder, "case.json")
        model.write_bytes(graph)
        named = {name.decode(): shape for name, shape in zip(Editor(graph).inputs, shapes, strict=True)}
        case.write_text(json.dumps({"tosa_file": str(model), "shapes": named}), encoding="utf-8")
        done = subprocess.run(
            [str(find_tool("infer_shapes")), case],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise Aborted("its TOSA graph cannot be given these sizes", done.stdout + done.stderr)
        return Path(folder, "resolved_model.tosa").read_bytes()
