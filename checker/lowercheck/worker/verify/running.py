"""Making a model's calls of its emitted program, and holding each against the model."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from torch import Tensor

from lowercheck.config.plan import Pipeline
from lowercheck.worker import graphs
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify import faults, foreseeing, outputs, timeline, tolerances
from lowercheck.worker.verify.buffers import BufferCheck
from lowercheck.worker.verify.calls import Call, Script
from lowercheck.worker.verify.compare import Judge, peak_of
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.meter import QualityMeter
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import Reference, ReferenceCall
from lowercheck.worker.verify.runner import Runner, RunnerSession
from lowercheck.worker.verify.shipped import LoadedProgram, ShippedProgram
from lowercheck.worker.verify.tally import Tally
from lowercheck.worker.verify.verdicts import Verdict


class ProgramCheck:
    def __init__(
        self,
        tally: Tally,
        script: Script,
        reference: Reference,
        shipped: ShippedProgram,
        settings: Pipeline,
        quantized: Mapping[str, frozenset[str]],
        meter: QualityMeter,
    ) -> None:
        """`quantized` has the methods that were quantised on the way, with what they updated before."""
        self._tally, self._script, self._reference, self._shipped = tally, script, reference, shipped
        self._tolerance, self._quantized, self._graphs = settings.tolerance, quantized, shipped.graphs
        self._meter = meter
        self._buffers = BufferCheck(tally, script, reference, shipped, settings.tolerance)
        self._runner = Runner(settings.runner, shipped, reference) if settings.runner else None
        self._used_runner = False
        self._vacuous: dict[str, str | None] = {}  # why agreeing proves little, in each call of a method

    def run(self) -> None:
        tally, script, shipped = self._tally, self._script, self._shipped
        lacking = [each.runtime.lacks(each.lowered.backend_id) for each in shipped.stood_in]
        tally.gaps += filter(None, [*([] if self._runner else lacking), *script.gaps])
        tally.facts.evidence, tally.facts.ran_on = shipped.evidence()
        is_spoilt = bool(tally.facts.faults)  # by a pass before quantisation
        for fault in script.faults:
            tally.add(fault)
        self._buffers.report_folded()
        tally.facts.samples = sum(call.is_sample for call in script.calls)
        for method in self._reference.snapshots:
            self._check_updates(method)
        for session in script.sessions:
            calls = [call for call in session if call.method in self._reference.snapshots]
            if self._runner:
                calls = self._run_on_runner(self._runner, calls)
            elif len(script.calls) == 1 and not shipped.stood_in:
                calls *= 2  # a program can have state that its model has not, and a real run costs little
            self._run_session(calls, self._load)
        self._conclude()
        if is_spoilt:
            tally.facts.checked_through = None

    def _run_on_runner(self, runner: Runner, calls: list[Call]) -> list[Call]:
        """Makes the calls that the runner can carry, and returns those to make here."""
        tally, (carried, why) = self._tally, runner.carried(calls)
        tally.gaps += filter(None, [why, runner.gap])
        if carried:
            tally.facts.evidence, tally.facts.ran_on = "ran", runner.name
            self._used_runner = True
            try:
                with runner.session() as session:
                    self._run_session(carried, lambda: session)
            except Aborted as abort:
                tally.add(faults.aborts(tally.ownership, carried[-1], abort, None))
        return calls if why and self._script.start else [call for call in calls if call not in carried]

    def _run_session(
        self, calls: list[Call], load: Callable[[], LoadedProgram | RunnerSession | None]
    ) -> None:
        running, devices = None, len(self._shipped.devices)
        for index, call in enumerate(calls):
            self._tally.announce(call)
            with self._tally.guarding(call):
                if (running := running or load()) and not self._make_last(running, calls[: index + 1]):
                    running = None
                elif not running and len(self._shipped.devices) == devices:
                    return
            if len(self._shipped.devices) < devices:
                self._run_session(calls, load)
                return
            if not running and self._script.start:  # the later calls need this one's state
                return

    def _load(self) -> LoadedProgram | None:
        try:
            return self._shipped.load()
        except Aborted as abort:
            if not self._blames_device(abort, is_loading=True):
                self._tally.add(faults.does_not_load(abort))
            return None

    def _blames_device(self, abort: Aborted, *, is_loading: bool) -> bool:
        if gap := self._shipped.give_up_device(abort, is_loading=is_loading):
            self._tally.gaps.append(gap)
            if not self._used_runner:
                self._tally.facts.evidence, self._tally.facts.ran_on = self._shipped.evidence()
        return bool(gap)

    def _make_last(self, running: LoadedProgram | RunnerSession, calls: list[Call]) -> bool:
        """Whether the program got through the last of `calls`."""
        tally, shipped, call, ref_call = self._tally, self._shipped, calls[-1], self._reference.last_of(calls)
        on_runner = isinstance(running, RunnerSession)
        for partition in shipped.stood_in:
            partition.layers = []
        try:
            actual = running.call(call)
        except Aborted as abort:
            if on_runner or not self._blames_device(abort, is_loading=False):
                self._report_abort(ref_call, abort)
            return False
        tally.facts.calls += 1
        leeway = shipped.leeway(on_runner)
        if call.varies_a_fixed_size:
            worst = Judge(call.expected, self._tolerance, leeway=leeway).worst(actual)
            if worst and worst.excess > 1:
                tally.add(faults.fixed_size(faults.differs(call, worst), call))
            return True
        judge = self._judge(ref_call, self._expected(ref_call), leeway)
        if self._vacuous.get(call.method, True):
            exact = call.expected if call.method in self._quantized else None
            self._vacuous[call.method] = _why_agreeing_proves_little(judge.expected, exact)
        if self._buffers.lapses and not judge.agrees(actual):
            self._buffers.report_lapses(calls)
            ref_call = self._buffers.as_emitted.last_of(calls)
            judge = self._judge(ref_call, outputs.without_updates(ref_call.outputs), leeway)
        if ref_call.earlier and any(fault.pass_ or fault.span for fault in tally.facts.faults):
            tally.gaps.append("after a mismatch, the later calls of a model with state are not compared")
        else:
            inner = [tensor for partition in shipped.stood_in for tensor in partition.layers]
            points = partial(timeline.of_program, shipped, ref_call, actual if on_runner else None)
            Verdict(tally, judge, ref_call, actual).reach(points, self._graphs, inner)
        self._meter.add(call, {name: value for name, value in actual.items() if name not in judge.ignored})
        return True

    def _report_abort(self, ref_call: ReferenceCall, abort: Aborted) -> None:
        call, shipped = ref_call.call, self._shipped
        fault = faults.aborts(self._tally.ownership, call, abort, shipped.failing_node(call.method, abort))
        if call.varies_a_fixed_size:
            fault = faults.fixed_size(fault, call)
        elif call.size and call.size.declared == "open" and not shipped.has_room_for(call):
            fault = faults.capped_size(fault, call)
        self._tally.add(fault)
        if not call.size:  # so that excusing the abort does not excuse a wrong pass
            self._check_graphs(ref_call, self._expected(ref_call))

    def _expected(self, ref_call: ReferenceCall) -> Outputs:
        """A quantised program is held against its fake-quantised model."""
        expected = ref_call.outputs if ref_call.call.method in self._quantized else ref_call.call.expected
        return {name: value for name, value in expected.items() if not outputs.is_buffer(name)}

    def _judge(self, ref_call: ReferenceCall, expected: Outputs, leeway: float) -> Judge:
        judge = tolerances.judge(ref_call, expected, self._tolerance)
        return replace(judge, updates=frozenset(), leeway=leeway)

    def _check_updates(self, method: str) -> None:
        """A program does not show its buffers, and an update may not reach an output for many calls."""
        call = next((call for call in self._script.calls if call.method == method), None)
        before = self._quantized.get(method, frozenset())
        if call and (before or self._reference.slots[method] or any(map(outputs.is_update, call.expected))):
            self._tally.announce(call)
            with self._tally.guarding(call):
                ref_call = self._reference.last_of([call])
                self._check_graphs(ref_call, ref_call.outputs, before)

    def _check_graphs(
        self, ref_call: ReferenceCall, expected: Outputs, updates: frozenset[str] = frozenset()
    ) -> None:
        judge = tolerances.judge(ref_call, expected, self._tolerance)
        judge.updates = updates or judge.updates
        for lowered in (self._graphs, self._graphs.unsimulated()):  # a simulation may be what aborts
            with contextlib.suppress(Aborted, Unrunnable):
                actual = lowered.run(ref_call)
                Verdict(self._tally, judge, ref_call, actual).only_faults(partial(lowered.timeline, ref_call))
                return

    def _conclude(self) -> None:
        tally, shipped = self._tally, self._shipped
        tally.gaps += filter(None, self._vacuous.values())
        self._buffers.note_unseen_lapses()
        partitions = list(dict.fromkeys(shipped.stood_in))
        with tally.guarding(None):
            foreseeing.explain_faults(tally, self._script, shipped, on_runner=self._used_runner)
            foreseeing.add_faults(tally, shipped, partitions, on_runner=self._used_runner)
        if self._used_runner:
            tally.facts.checked_through = tally.facts.ran_on
            return
        reached = [partition for partition in partitions if partition.used is not None]
        tally.gaps += filter(None, (partition.gap for partition in reached))
        if len(reached) < len(partitions) and not self._script.gaps:
            tally.gaps.append(f"no call reached {len(partitions) - len(reached)} of the partitions")
        shown = next((partition for partition in reached if partition.gap), reached[0] if reached else None)
        tally.facts.checked_through = shown.versions[shown.used or 0].through if shown else "the host runtime"


def _why_agreeing_proves_little(expected: Outputs, unquantized: Outputs | None) -> str | None:
    """Almost any program matches an output that is all zeros or all NaN."""
    for name, value in expected.items():
        if isinstance(value, Tensor) and value.numel():
            if value.isnan().all():
                return f"all of {name} is NaN on the example inputs, so agreeing with it proves little"
            if unquantized and name in unquantized and peak_of(unquantized[name]) and not peak_of(value):
                return f"quantisation rounds all of {name} to zero, so agreeing with it proves little"
    tensors = graphs.tensors(expected)
    if tensors and all(value.is_floating_point() and not value.any() for value in tensors):
        return "every output is zero on the example inputs, so agreeing with them proves little"
    return None
