"""Lowering a model's source in a fork, and judging whether it fails as the team's model does."""

import dataclasses
import math
import operator
import os
import signal
import sys
import time
import traceback
import types
import warnings
from collections.abc import Callable
from multiprocessing import Pipe

import msgspec
import psutil
import torch

from lowercheck.config.plan import Pair
from lowercheck.jobs import Facts, Lower, Message, Reproducer, Trail
from lowercheck.process_tree import kill_descendants
from lowercheck.results import Crash, Numerics, Result
from lowercheck.worker import crashes
from lowercheck.worker.context import Context
from lowercheck.worker.load import exporting, models
from lowercheck.worker.shrink.source import Source
from lowercheck.worker.verify import outputs
from lowercheck.worker.verify.calls import Script
from lowercheck.worker.verify.model_state import ModelState
from lowercheck.worker.verify.scripting import script_of

Lowerer = Callable[[Context, exporting.Model, Lower], None]


def is_same_failure(wanted: Reproducer, result: Result) -> bool:
    if wanted.crash:
        return result.error is not None and _identity(result.error) == _identity(wanted.crash)
    found = result.numerics
    if found.status != "mismatch" or not outputs.is_result(found.output or ""):
        return False
    # Which passes can be told apart depends on the graph.
    return bool(set(suspects(found)) & set(suspects(wanted.numerics)))


def suspects(numerics: Numerics) -> list[str]:
    return [numerics.pass_] if numerics.pass_ else numerics.span


def _identity(crash: Crash) -> tuple[object, ...]:
    # One pass raises one type of exception for many reasons, but each from its own line.
    return crash.stage, crash.pass_, crash.type, crash.library_file, crash.library_line


def lower_in_fork(context: Context, lower: Lowerer, pair: Pair, source: Source, seconds: float) -> Result:
    """A lowering leaves hooks and other state behind, and may crash its process."""
    reader, writer = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore"):  # about the thread that waits for the parent's end
        pid = os.fork()
    if not pid:
        try:
            context.tracker.look_afresh()
            own = dataclasses.replace(context, send=lambda sent: writer.send_bytes(msgspec.json.encode(sent)))
            _build_and_lower(own, lower, pair, source)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    writer.close()
    deadline, died = time.monotonic() + seconds, False
    trail = Trail("export", Result(model=pair.model, target=pair.target))
    with reader:
        try:
            while not trail.facts.final and reader.poll(max(0, deadline - time.monotonic())):
                trail.add(msgspec.json.decode(reader.recv_bytes(), type=Message))
        except (EOFError, OSError):
            died = True
    if not died:
        kill_descendants(psutil.Process(pid))
        os.kill(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    result, place = trail.facts.result, trail.place
    if died and status < 0 and result.pte_sha256 is None:
        name = signal.Signals(-status).name
        result.error = Crash(stage=place.stage, pass_=place.pass_, type=name, message="")
    return result


def _build_and_lower(context: Context, lower: Lowerer, pair: Pair, source: Source) -> None:
    context.enter("export")
    try:
        model = _build(context, source, pair)
    except Exception as error:
        result = Result(model=pair.model, target=pair.target, error=crashes.describe(context, error))
        context.send(Facts(result=result, final=True))
    else:
        lower(context, model, Lower(pair=pair))


def _build(context: Context, source: Source, pair: Pair) -> exporting.Model:
    # Dynamo, which traces branches, finds a function's globals through `sys.modules`.
    names = vars(sys.modules.setdefault("_reproducer", types.ModuleType("_reproducer")))
    names.update(torch=torch, aten=torch.ops.aten, math=math, operator=operator, tensors=source.tensors)
    exec(compile(source.text, "<reproducer>", "exec"), names)
    method = models.Method(names["model"], names["inputs"], dynamic_shapes=names["dynamic_shapes"])
    state = ModelState([method.model])
    with torch.no_grad():
        program = exporting.export(method.model, method, pair.pipeline.export.strict)
    methods = {"forward": models.Exported(program, method)}
    script = script_of(context.ownership, methods, state, []) if pair.pipeline.numerics else Script()
    return exporting.Model(methods, script)
