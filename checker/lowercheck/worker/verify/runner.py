"""Running a program through the team's `runner`: a command that takes the flags of `executor_runner`."""

import contextlib
import math
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.exir import schema
from executorch.exir.tensor import get_scalar_type
from torch import Tensor

from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify import outputs
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import Reference
from lowercheck.worker.verify.shipped import ShippedProgram, laid_out

_DONE = "SERVER MODE DONE"
_SCALARS = {schema.Int: "<q", schema.Double: "<d", schema.Bool: "?"}
_LARGEST_SCRIPT = 2**16


class Runner:
    def __init__(self, command: Sequence[str], shipped: ShippedProgram, reference: Reference) -> None:
        self.command, self.shipped, self.reference = command, shipped, reference
        self.name = f"the runner `{Path(command[0]).name}`"
        for path in _files_of(command):
            path.open("rb").close()  # so that the cached result depends on it

    def carried(self, calls: list[Call]) -> tuple[list[Call], str | None]:
        """The calls of a session that its interface can carry, and why it cannot carry the others."""
        carried, why, users = [], None, dict[int, str]()
        for call in calls:
            plan, slots = self.shipped.plans[call.method], self.reference.slots[call.method].values()
            if any(users.setdefault(slot, call.method) != call.method for slot in slots):
                why = why or "a runner cannot carry state from one method to another"
            elif any(
                isinstance(value, Tensor) and list(value.shape) != plan.values[key].val.sizes
                for key, value in zip(plan.inputs, call.inputs, strict=False)
            ):
                why = why or "a runner cannot carry sizes other than the largest"
            elif not (why and self.reference.start):
                carried.append(call)
        return carried, why

    @property
    def gap(self) -> str | None:
        plans = map(self.shipped.plans.__getitem__, self.reference.snapshots)
        kinds = {type(plan.values[key].val) for plan in plans for key in plan.outputs}
        return "a runner cannot carry outputs that are not tensors" if kinds & _SCALARS.keys() else None

    @contextlib.contextmanager
    def session(self) -> Iterator["RunnerSession"]:
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as processes:
            yield RunnerSession(self, Path(folder), processes)


class RunnerSession:
    """A model with state gets one process for each method. Any other gets one for each call."""

    def __init__(self, runner: Runner, folder: Path, processes: contextlib.ExitStack) -> None:
        self._shipped, self._folder, self._processes = runner.shipped, folder, processes
        self._slots, self._servers = runner.reference.slots, dict[str, _Process]()
        self._command = [*runner.command, "--model_path", str(folder / "model.pte")]
        with (folder / "model.pte").open("wb") as file:
            self._shipped.manager.write_to_file(file)
        if self._shipped.weights:
            (folder / "model.ptd").write_bytes(self._shipped.weights)
            self._command += ["--data_path", str(folder / "model.ptd")]

    def call(self, call: Call) -> Outputs:
        plan = self._shipped.plans[call.method]
        inputs = [self._folder / f"input-{index}.bin" for index in range(len(plan.inputs))]
        for path, key, value in zip(inputs, plan.inputs, self._shipped.taken(call), strict=False):
            path.write_bytes(_raw(plan.values[key].val, value))
        planned = [plan.values[key].val for key in plan.outputs]
        results = outputs.results(call.expected)
        likes = ([None] * len(planned) + results)[len(results) :]  # the inputs that it updates come first
        wanted = {
            self._folder / f"output-{index}.bin": (index, _blank(tensor, likes[index]))
            for index, tensor in enumerate(planned)
            if isinstance(tensor, schema.Tensor)
        }
        for path in wanted:
            path.unlink(missing_ok=True)
        log = self._run(call.method, inputs, {path: blank.nbytes for path, (_, blank) in wanted.items()})
        for path, (index, blank) in wanted.items():
            content = bytearray(path.read_bytes()) if path.exists() else None
            if content is None or len(content) != blank.nbytes:
                found = "is missing" if content is None else f"has {len(content)} bytes, not {blank.nbytes}"
                raise Aborted(f"the runner's output {index} {found}", log)
            if content:
                in_order = blank.permute(list(planned[index].dim_order))
                in_order.copy_(torch.frombuffer(content, dtype=blank.dtype).view(in_order.shape))
        blanks = dict(wanted.values())
        # It writes only tensors. What stands for any other value is not compared.
        return self._shipped.named(
            call.method, [blanks.get(index, outputs.UNSEEN) for index in range(len(planned))]
        )

    def _run(self, method: str, inputs: list[Path], sizes: dict[Path, int]) -> str:
        command = [*self._command, "--method_name", method, "--output_file", str(self._folder / "output")]
        command += ["--inputs", ",".join(map(str, inputs))] if inputs else []
        if not self._slots[method]:
            with contextlib.closing(_Process(command)) as process:
                return process.finish()
        if method not in self._servers:
            server = contextlib.closing(_Process([*command, "--server_mode"]))
            self._servers[method] = self._processes.enter_context(server)
        return self._servers[method].step(sizes)


class _Process:
    def __init__(self, command: list[str]) -> None:
        try:
            self._popen = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise Aborted(f"the runner cannot be started: {error}") from error
        self._lines, self._steps = list[str](), 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def finish(self) -> str:
        self._send(None)
        self._popen.wait()
        self._reader.join(1)  # a daemon that it started may hold the pipe
        if code := self._popen.returncode:
            ended = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
            raise Aborted(f"the runner {ended}", "".join(self._lines))
        return "".join(self._lines)

    def step(self, sizes: dict[Path, int]) -> str:
        """A build that does not log is done when its files are whole."""
        self._steps += 1
        self._send("\n")
        while sum(_DONE in line for line in self._lines) < self._steps:
            if all(path.exists() and path.stat().st_size >= size for path, size in sizes.items()):
                break
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._popen.wait(0.005)
                return self.finish()
        return "".join(self._lines)

    def close(self) -> None:
        if self._popen.returncode is None:
            self.finish()

    def _send(self, text: str | None) -> None:
        assert self._popen.stdin
        with contextlib.suppress(BrokenPipeError, ValueError):  # its status and outputs tell why
            if text is None:
                return self._popen.stdin.close()
            self._popen.stdin.write(text)
            return self._popen.stdin.flush()
        return None

    def _read(self) -> None:
        """Its lines also go to the pair's log, which is all that is left after a time-out."""
        for line in self._popen.stdout or ():
            self._lines.append(line)
            print(line, end="", file=sys.stderr, flush=True)


def _files_of(command: Sequence[str]) -> set[Path]:
    """Those that it names, and those that a script among them names, such as the real executor_runner."""

    def named(words: Sequence[str], *folders: Path) -> set[Path]:
        beside = [f"{folder}/{word}" for word in words for folder in folders]  # as in "$(dirname $0)/runner"
        return set(map(Path, filter(os.path.isfile, [*words, *beside])))

    files = named(
        [shutil.which(command[0]) or command[0], *(word.rpartition("=")[2] for word in command[1:])]
    )
    for script in [path for path in files if path.stat().st_size < _LARGEST_SCRIPT]:
        files |= named(re.findall(r"[\w./+-]+", script.read_text("utf-8", "replace")), script.parent)
    return files


def _raw(planned: schema.KernelTypes, value: Any) -> bytes:
    if not isinstance(planned, schema.Tensor):
        return struct.pack(_SCALARS[type(planned)], value) if type(planned) in _SCALARS else b""
    flat = laid_out(planned, value).permute(list(planned.dim_order)).reshape(-1)
    return flat.view(torch.uint8).numpy().tobytes()


def _blank(planned: schema.Tensor, like: Any) -> Tensor:
    """A raw file has no shape, so a dynamic output takes the model's."""
    is_dynamic = planned.shape_dynamism != schema.TensorShapeDynamism.STATIC
    fits = (
        isinstance(like, Tensor)
        and like.dim() == len(planned.sizes)
        and like.numel() <= math.prod(planned.sizes)
    )
    shape = like.shape if is_dynamic and fits else planned.sizes
    return torch.empty(tuple(shape), dtype=get_scalar_type(planned.scalar_type))
