"""Using the faults that a backend can foresee in a delegate without running it."""

import contextlib
from collections.abc import Iterable, Iterator

from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.verify import faults
from lowercheck.worker.verify.backend import Foreseen
from lowercheck.worker.verify.calls import Script
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.partitions import Partition
from lowercheck.worker.verify.shipped import ShippedProgram
from lowercheck.worker.verify.tally import Tally
from lowercheck.worker.verify.timeline import RUNNER_STEP


def add_faults(
    tally: Tally, shipped: ShippedProgram, stood_in: Iterable[Partition], *, on_runner: bool
) -> None:
    """Those that no call has shown, and that a runner has not refuted."""
    found = {(each.kind, each.file, each.line) for each in tally.facts.faults}
    for fault, is_certain, on_resize in _foreseen(shipped, stood_in):
        if (fault.kind, fault.file, fault.line) in found or (on_runner and not on_resize):
            continue
        if is_certain:
            tally.add(fault)
        else:
            tally.facts.warnings.append(fault)


def explain_faults(tally: Tally, script: Script, shipped: ShippedProgram, *, on_runner: bool) -> None:
    """A device does not say which line it failed on, and what would have been foreseen does."""
    ran = [each for each in shipped.real(on_runner) if each.runtime.serializes_graph_as_is]
    steps = {RUNNER_STEP, *(each.runtime.last_step(each.lowered.backend_id) for each in ran)}
    found = [one for one in tally.facts.faults if one.kind == "abort" or one.pass_ in steps]
    if not (ran and found):
        return
    devices, shipped.devices = shipped.devices, {}
    for session in script.sessions:  # for the delegates' inputs
        with contextlib.suppress(Aborted, Unrunnable):
            list(map(shipped.load().call, [call for call in session if call.method in shipped.plans]))
    shipped.devices = devices  # a metric must still be scored on them
    causes = [each.fault for each in _foreseen(shipped, ran)]
    for fault in found:
        if cause := next((one for one in causes if one.status == fault.status), None):
            faults.explained(fault, cause)


def _foreseen(shipped: ShippedProgram, partitions: Iterable[Partition]) -> Iterator[Foreseen]:
    for each in partitions:
        yield from each.runtime.foresee(each.lowered, each.delegate, shipped.inputs_of[each])
