"""One run of a command: each program that it emits, and how it ended."""

import contextlib
import dataclasses
import os
import re
import tempfile
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import msgspec
from executorch.exir import ExecutorchProgramManager
from torch.export import ExportedProgram
from torch.fx import GraphModule

from lowercheck import backends
from lowercheck.config.commands import invocation
from lowercheck.errors import SetupError
from lowercheck.jobs import Check, Emitted, Facts, Finished, Resume, Run
from lowercheck.results import Finding, Method, Numerics, Program, Result
from lowercheck.worker import crashes, locations, pipeline
from lowercheck.worker.command import checking, float_models, launching, provenance
from lowercheck.worker.command.launching import CommandError
from lowercheck.worker.command.outputs import Outputs
from lowercheck.worker.compat import entry_points
from lowercheck.worker.compat.entry_points import Step
from lowercheck.worker.context import Context
from lowercheck.worker.load.creation_lines import CreationLines
from lowercheck.worker.observe import executorch_warnings, outline, quantized_edges
from lowercheck.worker.observe.observer import Listener, Observer
from lowercheck.worker.observe.recorder import Track


class CommandRun(Listener):
    def __init__(self, context: Context, job: Run, scratch: str, serve: Callable[[], Resume]) -> None:
        """`serve` answers lowercheck's commands. A fork that it makes never returns from it."""
        self._context, self._job, self._serve, self._pid = context, job, serve, os.getpid()
        self._numerics = any(each.pipeline.numerics for each in (job.pair, *job.pair.per_program.values()))
        self._observer = Observer(context, self, keep_history=self._numerics, diff_of=job.extras.diff_of)
        self._outputs = Outputs(context, Path(scratch), lambda: self._observer.is_observing)
        self._scratch, self._descriptors = scratch, launching.descriptors(context)
        self._lines, self._recording = CreationLines(context.ownership), contextlib.ExitStack()
        self._programs: dict[int, checking.Program] = {}
        self._quantizing: provenance.Quantization | None = None
        self._failures: list[tuple[BaseException, Result, int]] = []  # with the index of the next program

    def run(self) -> NoReturn:
        context, error = self._context, None
        command = invocation(launching.in_checkout(context, self._job.pair.source.command))
        self._observer.install()
        quantized_edges.observe()
        if self._numerics:
            entry_points.intercept("quantize_", float_models.quantize_in_place)
        launching.prepare(context, command, self._job.variables, self._scratch)
        self._outputs.watch()
        stock_exit = os._exit

        def end_at_once(status: int) -> NoReturn:
            if os.getpid() == self._pid:
                self._end(SystemExit(status))
            stock_exit(status)

        os._exit = end_at_once
        os.register_at_fork(after_in_child=self._observer.recorder.stop)
        context.enter("command")
        self._recording.enter_context(self._lines.recording())
        try:
            launching.launch(context, command)
        except BaseException as raised:
            error = raised
        if os.getpid() != self._pid:
            stock_exit(int(_is_failure(error)))
        launching.wind_down()
        os._exit = stock_exit
        self._end(error)

    def after_fork(self, keep: int) -> None:
        launching.release_descriptors(launching.descriptors(self._context) - self._descriptors - {keep})

    def check(self, job: Check) -> None:
        context, program = self._context, self._programs.pop(job.index)
        context.tracker.take()  # the script's own process reports all that
        launching.return_to_project(context)
        tempfile.tempdir = self._scratch  # a runtime that crashes leaves the program's file behind
        context.enter("numerics")

        def send(numerics: Numerics, final: bool = False) -> None:
            context.send(
                Facts(result=msgspec.structs.replace(program.result, numerics=numerics), final=final)
            )

        if folder := self._job.extras.emit:
            pipeline.write(program.emitted, Path(folder, job.pair.file_name))
        numerics = checking.check(context, program, job.pair, send)
        send(executorch_warnings.added_to(numerics, program.seen), final=True)

    def export(self, step: Step) -> ExportedProgram:
        self._context.enter("export")
        self._recording.close()  # a strict export would trace it
        try:
            program = provenance.export(step, keep_state=self._numerics)
        finally:
            self._recording.enter_context(self._lines.recording())
        if origin := provenance.of(program):
            self._lines.mark(origin.exported.source.model, program)
        return program

    def quantize(self, step: Step, run: Callable[[], GraphModule]) -> GraphModule:
        earlier, recorder = provenance.of(step.argument(0, "model")), self._observer.recorder
        count, made = len(recorder.runs), run()
        if earlier:
            is_for_training = entry_points.prepares_training(step)
            provenance.quantized(earlier, made, self._quantizing, recorder.runs[count:], is_for_training)
            del recorder.runs[count:]
        self._quantizing = None
        return made

    def quantizing(self, track: Track) -> None:
        self._quantizing = track, len(track.revisions)

    def began(self, tracks: dict[str, Track]) -> None:
        origins = (provenance.of(track.program) for track in tracks.values())
        self._observer.recorder.runs[:0] = [run for origin in origins if origin for run in origin.runs]

    def derived(self, given: ExportedProgram, made: ExportedProgram) -> None:
        provenance.pass_on(given, made)

    def progressed(self) -> None:
        self._context.send(Facts(result=self._described(), final=False, repeatable=False))

    def emitted(self, program: ExecutorchProgramManager) -> None:
        observer, result = self._observer, self._described()
        result.methods |= {name: Method(constant=True) for name in sorted(program.config_methods)}
        index = self._outputs.count
        self._outputs.add(program, result.pte_sha256 or "")
        seen = dataclasses.replace(observer.seen)
        self._programs[index] = checking.Program(program, observer.history.frozen(), seen, result)
        self._context.send(Emitted(msgspec.structs.replace(result, passes=observer.recorder.runs)))
        if not self._serve().keep:
            del self._programs[index]
        observer.forget()

    def step_ended(self, error: BaseException | None) -> None:
        observer = self._observer
        if os.getpid() != self._pid:
            return
        if error:
            observer.conclude()
            result = self._described()
            result.passes = observer.recorder.runs
            result.error = crashes.describe(self._context, error, observer.recorder.failed_in(error))
            if not result.error.file:  # the error has not reached the script's own frames yet
                stack = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_stack()]
                result.error.file, result.error.line, *_ = locations.of_frames(self._context.ownership, stack)
            self._failures.append((error, result, self._outputs.count))
            observer.forget()
        observer.result = Result(model="", target="")
        self._context.enter("command")

    def _described(self) -> Result:
        result, history = self._observer.result, self._observer.history
        is_lowering = self._context.stage in ("lower", "emit")  # otherwise the history is another program's
        ids = [*history.chain * is_lowering, *(step.backend for step in result.steps if step.backend)]
        result.program = Program(backends=list(dict.fromkeys(map(_backend_name, ids))))
        for name, program in history.given.items() if is_lowering else ():
            origin = provenance.of(program)
            result.methods[name] = outline.method_of(origin.exported.program if origin else program)
        return result

    def _end(self, error: BaseException | None) -> NoReturn:
        context = self._context
        for caught, *_ in self._failures:
            for cause in crashes.chain(caught):
                if isinstance(cause, SetupError):
                    raise cause
        end = Finished()
        unseen = self._outputs.match_files(end)
        error = error if _is_failure(error) else unseen
        if not error and not end.files:
            nothing = CommandError("it ended without emitting a program: nothing called `to_executorch`")
            error, end.quotes_log = self._failures[-1][0] if self._failures else nothing, not self._failures
        if error:
            self._fail(end, error)
        for _, result, following in self._failures if end.findings else ():
            if result is not end.failure and result.error and result.error.stage != "export":
                why = f"`{result.error.type}`: {textwrap.shorten(result.error.message, 200)}"
                message = f"the command carried on after a lowering failed with {why}"
                finding = Finding(level="warning", kind="program", message=message)
                end.findings[min(following, len(end.findings) - 1)].append(finding)
        own, libraries = context.tracker.take()
        end.layer = own | libraries
        context.send(end)
        while True:
            self._serve()

    def _fail(self, end: Finished, error: BaseException) -> None:
        causes = crashes.chain(error, with_handled=True)  # a script may catch a failure, and then exit
        end.failure = next((result for caught, result, _ in self._failures if caught in causes), None)
        end.repeatable = end.failure is not None and crashes.is_repeatable(error)
        if end.failure:
            return
        crash = crashes.describe(self._context, error)
        end.failure = Result(model="", target="", error=crash)
        if isinstance(error, SystemExit):
            end.quotes_log = isinstance(error.code, int)
            said = f"status {error.code}" if end.quotes_log else f"the message: {error.code}"
            crash.type, crash.message = "SystemExit", f"it exited with {said}"


def _is_failure(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and error.code in (None, 0))


def _backend_name(backend_id: str) -> str:
    plain = re.sub(r"\W+|(?<=.)(backend|partitioner)$", "", backend_id.lower())
    return backends.name_of(backend_id) or plain
