"""Making a model's calls of its emitted program, and holding each against the model."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from torch import Tensor

from lowercheck.config.plan import Pipeline
from lowercheck.results import Fault
from lowercheck.worker import graphs, locations
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify import buffers, faults, kernels, outputs, scales
from lowercheck.worker.verify.backend import Foreseen
from lowercheck.worker.verify.buffers import Lapse
from lowercheck.worker.verify.calls import Call, Script
from lowercheck.worker.verify.compare import Judge, peak_of
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.meter import Meter
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.partitions import Partition
from lowercheck.worker.verify.reference import Reference, Scene
from lowercheck.worker.verify.runner import Runner, Session
from lowercheck.worker.verify.search import Point
from lowercheck.worker.verify.shipped import Running, Shipped
from lowercheck.worker.verify.tally import Tally
from lowercheck.worker.verify.verdicts import Verdict

_RUNNER = "the runner"


class ProgramCheck:
    def __init__(
        self,
        tally: Tally,
        script: Script,
        reference: Reference,
        shipped: Shipped,
        settings: Pipeline,
        quantized: Mapping[str, frozenset[str]],
        meter: Meter,
    ) -> None:
        """`quantized` has the methods that were quantised on the way, with what they updated before."""
        self._tally, self._script, self._reference, self._shipped = tally, script, reference, shipped
        self._tolerance, self._quantized, self._graphs = settings.tolerance, quantized, shipped.graphs
        self._meter = meter
        self._lapses = list(buffers.lapses(reference, shipped))
        self._lapsing = buffers.lapsing(reference, self._lapses)
        self._runner = Runner(settings.runner, shipped, reference) if settings.runner else None
        self._vacuous: dict[str, str | None] = {}  # why agreeing proves little, in each call of a method

    def run(self) -> None:
        tally, script, shipped = self._tally, self._script, self._shipped
        lacking = [each.runtime.lacks(each.lowered.backend_id) for each in shipped.stood_in]
        tally.gaps += filter(None, [*([] if self._runner else lacking), *script.gaps])
        tally.facts.evidence, tally.facts.ran_on = shipped.evidence()
        is_spoilt = bool(tally.facts.faults)  # by a pass before quantisation
        for fault in script.faults:
            tally.add(fault)
        self._find_folded_buffers()
        tally.facts.samples = sum(call.is_sample for call in script.calls)
        for method in self._reference.snapshots:
            self._check_updates(method)
        for session in script.sessions:
            calls = [call for call in session if call.method in self._reference.snapshots]
            if self._runner:
                calls = self._left_by(self._runner, calls)
            elif len(script.calls) == 1 and not shipped.stood_in:
                calls *= 2  # a program can have state that its model has not, and a real run costs little
            self._run_session(calls, self._load)
        self._conclude()
        if is_spoilt:
            tally.facts.checked_through = None

    def _left_by(self, runner: Runner, calls: list[Call]) -> list[Call]:
        """Makes the calls that the runner can carry, and returns those to make here."""
        tally, (carried, why) = self._tally, runner.carried(calls)
        tally.gaps += filter(None, [why, runner.gap])
        if carried:
            tally.facts.evidence, tally.facts.ran_on = "ran", runner.name
            try:
                with runner.session() as session:
                    self._run_session(carried, lambda: session)
            except Aborted as abort:
                tally.add(faults.aborts(tally.ownership, carried[-1], abort, None))
        return calls if why and self._script.start else [call for call in calls if call not in carried]

    def _run_session(self, calls: list[Call], load: Callable[[], Running | Session | None]) -> None:
        running, devices = None, len(self._shipped.devices)
        for index, call in enumerate(calls):
            self._tally.announce(call)
            with self._tally.guarding(call):
                if (running := running or load()) and not self._make(running, calls[: index + 1]):
                    running = None
                elif not running and len(self._shipped.devices) == devices:
                    return
            if len(self._shipped.devices) < devices:
                self._run_session(calls, load)
                return
            if not running and self._script.start:  # the later calls need this one's state
                return

    def _load(self) -> Running | None:
        try:
            return self._shipped.load()
        except Aborted as abort:
            if not self._blames_device(abort, is_loading=True):
                self._tally.add(faults.does_not_load(abort))
            return None

    def _blames_device(self, abort: Aborted, *, is_loading: bool) -> bool:
        if gap := self._shipped.give_up_device(abort, is_loading=is_loading):
            self._tally.gaps.append(gap)
            if not self._has_run_elsewhere:
                self._tally.facts.evidence, self._tally.facts.ran_on = self._shipped.evidence()
        return bool(gap)

    @property
    def _has_run_elsewhere(self) -> bool:
        return bool(self._runner and self._tally.facts.ran_on == self._runner.name)

    def _make(self, running: Running | Session, calls: list[Call]) -> bool:
        """Whether the program got through the last of `calls`."""
        tally, call, scene = self._tally, calls[-1], self._reference.scene(calls)
        for partition in self._shipped.stood_in:
            partition.layers = []
        try:
            actual = running.call(call)
        except Aborted as abort:
            if isinstance(running, Running) and self._blames_device(abort, is_loading=False):
                return False
            node = self._shipped.failing_node(call.method, abort)
            tally.add(self._of_size(call, faults.aborts(tally.ownership, call, abort, node)))
            if not call.size:  # so that excusing the abort does not excuse a wrong pass
                self._check_graphs(scene, self._expected(scene))
            return False
        tally.facts.calls += 1
        leeway = self._shipped.leeway(is_elsewhere=isinstance(running, Session))
        if call.is_beyond_the_graph:
            if (
                worst := Judge(call.expected, self._tolerance, leeway=leeway).worst(actual)
            ) and worst.excess > 1:
                tally.add(self._of_size(call, faults.differs(call, worst)))
            return True
        judge = self._judge(scene, self._expected(scene), leeway)
        self._meter.add(call, actual)
        if self._vacuous.get(call.method, True):
            exact = call.expected if call.method in self._quantized else None
            self._vacuous[call.method] = _vacuous(judge.expected, exact)
        if self._lapses and not judge.agrees(actual):
            self._report_lapses(calls)
            scene = self._lapsing.scene(calls)
            judge = self._judge(scene, _results(scene.outputs), leeway)
        if scene.earlier and any(fault.pass_ or fault.span for fault in tally.facts.faults):
            tally.gaps.append("after a mismatch, the later calls of a model with state are not compared")
        else:
            inner = [tensor for partition in self._shipped.stood_in for tensor in partition.layers]
            Verdict(tally, judge, scene, actual).reach(
                partial(self._timeline, scene, actual, isinstance(running, Session)), self._graphs, inner
            )
        return True

    def _expected(self, scene: Scene) -> Outputs:
        """A quantised program is held against its fake-quantised model."""
        expected = scene.outputs if scene.call.method in self._quantized else scene.call.expected
        return {name: value for name, value in expected.items() if not name.startswith("buffer")}

    def _judge(self, scene: Scene, expected: Outputs, leeway: float = 0) -> Judge:
        return replace(scales.judge(scene, expected, self._tolerance), updates=frozenset(), leeway=leeway)

    def _check_updates(self, method: str) -> None:
        """A program does not show its buffers, and an update may not reach an output for many calls."""
        call = next((call for call in self._script.calls if call.method == method), None)
        before = self._quantized.get(method, frozenset())
        if call and (before or self._reference.slots[method] or any(map(outputs.is_update, call.expected))):
            self._tally.announce(call)
            with self._tally.guarding(call):
                scene = self._reference.scene([call])
                self._check_graphs(scene, scene.outputs, before)

    def _check_graphs(self, scene: Scene, expected: Outputs, updates: frozenset[str] = frozenset()) -> None:
        judge = scales.judge(scene, expected, self._tolerance)
        judge.updates = updates or judge.updates
        viewed = self._graphs.viewed(lambda snapshot: snapshot)
        for lowered in (self._graphs, viewed):  # a simulation may be what aborts
            with contextlib.suppress(Aborted, Unrunnable):
                actual = lowered.run(scene)
                return Verdict(self._tally, judge, scene, actual).only_faults(
                    partial(lowered.timeline, scene)
                )
        return None

    def _timeline(self, scene: Scene, actual: Outputs, is_elsewhere: bool) -> list[Point]:
        """The graphs, and then the program as the runtime takes over more and more of it."""
        shipped, method = self._shipped, scene.call.method
        with contextlib.suppress(Unrunnable, Aborted):  # it settles how far each partition's graphs run
            self._graphs.run(scene)
        points = self._graphs.timeline(scene)
        step, on_torch = "to_executorch", frozenset(shipped.kernels)
        for partition in self._graphs.partitions(method):
            if partition not in shipped.stood_in:
                points += [
                    Point(each.made_by, None) for each in partition.versions[(partition.used or 0) + 1 :]
                ]
                step = partition.runtime.last_step(partition.lowered.backend_id)
        points.append(Point(step, partial(self._replay, scene, on_torch)))
        nodes = shipped.nodes[method].values()
        for kernel, op in shipped.kernels.items():
            node = next((node for node in nodes if kernels.of_node(node) == kernel), None)
            if node and kernel not in shipped.on_torch:
                on_torch -= {kernel}
                points.append(
                    Point(f"the kernel of {op}", partial(self._replay, scene, on_torch), "kernel", node)
                )
        module = shipped.manager.exported_program(method).graph_module
        branch = next(filter(graphs.branches, reversed(module.graph.nodes)), None)
        points.append(Point("memory planning", partial(self._replay, scene, None), "memory-plan", branch))
        return [*points, Point(_RUNNER, lambda: actual)] if is_elsewhere else points

    def _replay(self, scene: Scene, on_torch: frozenset[str] | None) -> Outputs:
        running = self._shipped.load(on_torch=on_torch, spread=on_torch is not None)
        return [running.call(call) for call in (*scene.earlier, scene.call)][-1]

    def _of_size(self, call: Call, fault: Fault) -> Fault:
        if not call.size:
            return fault
        if call.size.declared == "fixed":
            return faults.fixed_size(fault, call)
        is_capped = call.size.declared == "open" and not self._shipped.has_room_for(call)
        return faults.capped_size(fault, call) if is_capped else fault

    def _shows(self, calls: Sequence[Call]) -> Callable[[list[Lapse]], bool]:
        """Whether some lapses would change the results of the last of `calls`."""
        scene = self._reference.scene(calls)
        judge = self._judge(scene, _results(scene.outputs))
        return lambda lapses: not judge.agrees(buffers.lapsing(self._reference, lapses).scene(calls).outputs)

    def _report_lapses(self, calls: Sequence[Call]) -> None:
        known, shows = {fault.kind for fault in self._tally.facts.faults}, self._shows(calls)
        for lapses in buffers.telling([lapse for lapse in self._lapses if lapse.kind not in known], shows):
            first, names = lapses[0], [lapse.name for lapse in lapses]
            where = self._script.written_at.get(first.slot, locations.Location())
            fault = faults.lapse(first.kind, names, [lapse.method for lapse in lapses], calls[-1], where)
            fault.advice = fault.advice or first.advice
            self._tally.add(fault)

    def _find_folded_buffers(self) -> None:
        """Quantisation makes a constant of a buffer that a method only reads, in the reference too."""
        for method, kept in self._reference.slots.items():
            for name, slot in self._script.slots[method].items():
                users = [other for other, slots in self._reference.slots.items() if slot in slots.values()]
                if users and slot not in kept.values():
                    call = next(call for call in self._script.calls if call.method == method)
                    where = self._script.written_at.get(slot, locations.Location())
                    fault = faults.lapse("unshared-buffer", [name], [*users, method], call, where)
                    fault.reason = f"quantisation made it a constant in `{method}`, which only reads it"
                    fault.advice = f"Write the buffer back to itself in `{method}`, or do not quantise it."
                    self._tally.add(fault)

    def _conclude(self) -> None:
        tally, shipped = self._tally, self._shipped
        tally.gaps += filter(None, self._vacuous.values())
        if self._lapses and not tally.facts.faults:
            with tally.guarding(None):
                calls = self._script.sessions[0]
                tally.gaps += buffers.lingering(self._reference, self._lapses, calls, self._shows(calls))
        partitions = list(dict.fromkeys(shipped.stood_in))
        with tally.guarding(None):
            self._explain()
            found = {(each.kind, each.file, each.line) for each in tally.facts.faults}
            for fault, is_certain, on_resize in self._foreseen(partitions):
                if (fault.kind, fault.file, fault.line) not in found and (
                    on_resize or not self._has_run_elsewhere
                ):
                    tally.add(fault) if is_certain else tally.facts.warnings.append(fault)
        if self._has_run_elsewhere:
            tally.facts.checked_through = tally.facts.ran_on
            return
        reached = [partition for partition in partitions if partition.used is not None]
        tally.gaps += filter(None, (partition.gap for partition in reached))
        if len(reached) < len(partitions) and not self._script.gaps:
            tally.gaps.append(f"no call reached {len(partitions) - len(reached)} of the partitions")
        shown = next((partition for partition in reached if partition.gap), reached[0] if reached else None)
        tally.facts.checked_through = shown.versions[shown.used or 0].through if shown else "the host runtime"

    def _foreseen(self, partitions: Iterable[Partition]) -> Iterator[Foreseen]:
        for each in partitions:
            given = self._shipped.inputs_of[each]
            yield from each.runtime.foresee(self._tally.ownership, each.lowered, each.delegate, given)

    def _explain(self) -> None:
        """A device does not say which line it failed on, and what would have been foreseen does."""
        shipped = self._shipped
        ran = [each for each in shipped.real(self._has_run_elsewhere) if each.runtime.is_its_last_graph]
        steps = {_RUNNER, *(each.runtime.last_step(each.lowered.backend_id) for each in ran)}
        found = [one for one in self._tally.facts.faults if one.kind == "abort" or one.pass_ in steps]
        if not (ran and found):
            return
        shipped.devices = {}
        for session in self._script.sessions:  # for the delegates' inputs
            with contextlib.suppress(Aborted, Unrunnable):
                list(map(shipped.load().call, [call for call in session if call.method in shipped.plans]))
        causes = [each.fault for each in self._foreseen(ran)]
        for fault in found:
            if cause := next((one for one in causes if one.status == fault.status), None):
                faults.explained(fault, cause)


def _results(given: Outputs) -> Outputs:
    return outputs.numbered(outputs.results(given))


def _vacuous(expected: Outputs, unquantized: Outputs | None) -> str | None:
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
