"""What a pair's check has found so far, and what that allows it to claim."""

import contextlib
import traceback
from collections.abc import Callable, Iterator

import msgspec

from lowercheck.errors import SetupError
from lowercheck.ownership import Ownership
from lowercheck.results import Fault, Numerics
from lowercheck.worker import crashes
from lowercheck.worker.verify import faults
from lowercheck.worker.verify.calls import Call
from lowercheck.worker.verify.compare import Difference

_MAX_GAPS = 6


class Tally:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership = ownership
        self.facts = Numerics()  # all but the status and what goes with it
        self.gaps: list[str] = []
        self.report: Callable[[Numerics], None] = lambda numerics: None
        self.traced = 0  # the mismatches whose beginning has been searched for
        self._nearest: Difference | None = None  # to its limit, of the outputs that agreed
        self._suspicion: list[Fault] = []

    def add(self, fault: Fault) -> None:
        """Once, although many calls may show it."""
        if _identity(fault) not in map(_identity, self.facts.faults):
            self.facts.faults.append(fault)

    def agreed(self, worst: Difference) -> None:
        if not self._nearest or worst.excess > self._nearest.excess:
            self._nearest = worst

    def announce(self, call: Call | None) -> None:
        """Sends what stands if the process dies or runs out of time in this call."""
        unfinished = Fault(
            kind="unfinished",
            status="failed",
            title="the check did not finish",
            call=str(call) if call else None,
        )
        self.report(self.numerics(*self._suspicion, unfinished))

    @contextlib.contextmanager
    def suspecting(self, fault: Fault, call: Call) -> Iterator[None]:
        """A difference counts from when it is seen, since a closer look can take long."""
        self._suspicion = [fault]
        self.announce(call)
        try:
            yield
        finally:
            self._suspicion = []

    @contextlib.contextmanager
    def guarding(self, call: Call | None) -> Iterator[None]:
        try:
            yield
        except SetupError:
            raise
        except Exception as error:
            crashes.raise_if_out_of_memory(error)
            traceback.print_exc()
            self.add(faults.unchecked(self.ownership, error, call))

    def numerics(self, *provisional: Fault) -> Numerics:
        found = msgspec.structs.replace(self.facts, faults=[*self.facts.faults, *provisional])
        gaps = list(dict.fromkeys(self.gaps))
        gaps[_MAX_GAPS:] = [f"and {len(gaps) - _MAX_GAPS} more"] if len(gaps) > _MAX_GAPS else []
        found.reason = "; ".join(gaps) or None
        if found.faults:
            first = min(found.faults, key=lambda fault: fault.status != "mismatch")
            found.status, found.pass_, found.span = first.status, first.pass_, first.span
            found.output, found.error, found.tolerance = first.output, first.error, first.tolerance
            found.reason = first.reason if first.kind == "numbers" else f"{first.title}: {first.reason}"
        elif self._nearest and found.calls:
            found.status, found.output = "partial" if gaps else "match", self._nearest.output
            found.error, found.tolerance = map(faults.rounded, (self._nearest.error, self._nearest.tolerance))
        else:
            found.evidence, found.ran_on = "none", None
            found.status = "partial" if found.calls and gaps else found.status
            found.reason = found.reason or "it has no output to compare"
        return found


def _identity(fault: Fault) -> tuple[object, ...]:
    place = fault.file, fault.line, fault.library_line
    return fault.kind, fault.title, fault.advice, fault.pass_, fault.span, place
