"""From a failure to its script: shrink with the real values, then put random ones in their place."""

import contextlib
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
import torch

from lowercheck.jobs import Facts, Lower, Reproducer, Reproduction
from lowercheck.results import Crash, Result
from lowercheck.worker.context import Context
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.shrink import script, settings, source, trials
from lowercheck.worker.shrink.graph import Cut, Graph, NoReproducer, operators
from lowercheck.worker.shrink.shrinking import Shrinker
from lowercheck.worker.verify import outputs

_SEEDS = 4
_SLOWEST = 5  # times the whole graph's trial: a part that takes longer hangs


class _OutOfTime(Exception):
    pass


def make(context: Context, model: Model, job: Lower, lower: trials.Lowerer) -> None:
    """Leaves the script, and a `Reproduction` that describes it, in the request's folder."""
    wanted = job.extras.reproducer
    assert wanted
    try:
        if not hasattr(os, "fork"):
            raise NoReproducer("shrinking forks for each trial, which this system cannot do")
        with torch.no_grad():
            made = _Maker(context, job, wanted, lower).make(model)
    except NoReproducer as error:
        made = Reproduction(problem=str(error))
    Path(wanted.folder, Reproduction.FILE).write_bytes(msgspec.json.encode(made))
    context.send(
        Facts(result=Result(model=job.pair.model, target=job.pair.target), final=True, repeatable=False)
    )


class _Maker:
    def __init__(self, context: Context, job: Lower, wanted: Reproducer, lower: trials.Lowerer) -> None:
        pipeline, self._left_out = settings.public(job.pair.pipeline)
        self._pipeline, self._wanted = msgspec.structs.replace(pipeline, numerics=not wanted.crash), wanted
        pair = msgspec.structs.replace(job.pair, pipeline=self._pipeline)
        self._lower = partial(trials.lower_in_fork, context, lower, pair)
        self._deadline = time.monotonic() + wanted.seconds
        self._patience = pair.timeout
        self._last: tuple[Cut, source.Source, Result]  # the latest that failed
        self._latest_crash: Crash | None = None
        self._minimal = True

    def make(self, model: Model) -> Reproduction:
        graph = self._failing_method(model)
        history = self._shrink(graph, graph.whole, None)
        if custom := self._last[1].custom_operators:
            raise NoReproducer(f"the failure needs {', '.join(sorted(custom))}, which ExecuTorch alone lacks")
        if not self._wanted.weights:
            self._replace_values(graph, history)
        cut, code, failure = self._last
        if code.custom_operators:
            raise NoReproducer("with random values the failure needs your own operators; try --with-weights")
        folder = Path(self._wanted.folder)
        text = script.render(code, self._pipeline, failure)
        (folder / Reproduction.SCRIPT).write_text(text, encoding="utf-8")
        if code.tensors:
            # A view would bring all of its storage along.
            torch.save(
                {name: each.clone() for name, each in code.tensors.items()}, folder / Reproduction.TENSORS
            )
        return Reproduction(
            files=[Reproduction.SCRIPT, *[Reproduction.TENSORS] * bool(code.tensors)],
            operators_before=operators(graph.whole),
            operators=operators(cut),
            minimal=self._minimal,
            signs=list(_signs(failure)),
            difference=None if failure.error else failure.numerics.error,
        )

    def _failing_method(self, model: Model) -> Graph:
        output = self._wanted.numerics.output
        returns_writes = output is not None and not outputs.is_result(output)
        for method in model.methods.values():
            began = time.monotonic()
            graph = Graph(method, returns_writes=returns_writes)
            if graph.whole.calls and self._fails(graph, graph.whole, None):
                self._patience = min(self._patience, 30 + _SLOWEST * (time.monotonic() - began))
                return graph
        if (crash := self._latest_crash) and crash.stage == "export":
            reason = crash.message.partition("\n")[0]
            raise NoReproducer(f"the graph does not export when it is written out: {crash.type}: {reason}")
        if self._left_out:
            raise NoReproducer(f"the failure does not happen without your own {', '.join(self._left_out)}")
        raise NoReproducer(
            "the failure does not happen when the graph is written out as plain operators; "
            "it may need your calibration data, or the modules' classes"
        )

    def _shrink(self, graph: Graph, start: Cut, seed: int | None) -> list[Cut]:
        def fails(cut: Cut) -> bool:
            if time.monotonic() > self._deadline:
                raise _OutOfTime
            with contextlib.suppress(NoReproducer):  # not every value can become an input
                return self._fails(graph, cut, seed)
            return False

        shrinker = Shrinker(start, fails, graph.can_bridge)
        try:
            shrinker.run()
        except _OutOfTime:
            self._minimal = False
        return shrinker.history

    def _replace_values(self, graph: Graph, history: list[Cut]) -> None:
        """The smallest cut may only just fail, so a larger one gets its chance too."""
        *larger, smallest = history
        if any(self._fails(graph, smallest, seed) for seed in range(_SEEDS)):
            return
        for cut in reversed(larger):
            if time.monotonic() > self._deadline:
                break
            if self._fails(graph, cut, 0):
                self._shrink(graph, cut, 0)
                return
        raise NoReproducer(
            f"the failure needs your weights or inputs: {operators(smallest):,} of the operators show it "
            "with them, but not with random values; --with-weights puts them in the reproducer"
        )

    def _fails(self, graph: Graph, cut: Cut, seed: int | None) -> bool:
        code = source.write(graph, cut, seed)
        result = self._lower(code, self._patience)
        self._latest_crash = result.error
        if same := trials.is_same_failure(self._wanted, result):
            self._last = cut, code, result
        return same


def _signs(failure: Result) -> Iterator[str]:
    """What the script's traceback holds when it fails in the same way."""
    if failure.error is None:
        yield f"AssertionError: {script.MISMATCH}"
        return
    yield failure.error.type
    if failure.error.library_file:
        yield f'{failure.error.library_file}", line {failure.error.library_line},'
