"""What the check needs to know of a backend. Each folder's `runtime.py` may refine it, as `RUNTIME`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch import Tensor

from lowercheck import backends
from lowercheck.results import Fault
from lowercheck.worker.compat import runtime
from lowercheck.worker.observe.observations import Delegate


class Simulation(NamedTuple):
    name: str  # "the TOSA reference model"
    step: str  # that made what it runs: "TOSA serialisation"
    # From inputs to outputs. It adds the int8 tensors that it computes on its way to the list, if it can.
    run: Callable[[list[Any], list[Tensor]], list[Any]]


class Foreseen(NamedTuple):
    fault: Fault
    is_certain: bool = True  # otherwise it is only a warning
    on_resize: bool = False  # so a run at the largest sizes does not refute it


class Runtime:
    # From such a pass on, a graph computes something else on the CPU, and would be blamed for it.
    passes_that_change_meaning: Mapping[str, str] = MappingProxyType({})
    # Definitions for the backend's operators whose own are wrong or do not run, by name.
    stand_ins: Mapping[str, Callable[..., Any]] = MappingProxyType({})
    passes_keep_meaning = True  # otherwise only the graph that the partitioner gave runs on the CPU
    serializes_graph_as_is = False  # a delegate is that graph, written out, with nothing compiled
    may_need_hardware = True  # so that a delegate which does not load here is no fault of the program

    def device(self, backend_id: str) -> str | None:
        """What ExecuTorch's runtime runs its delegates on here, in words. None if it cannot."""
        return f"the host runtime's {backend_id}" if runtime.is_available(backend_id) else None

    def lacks(self, backend_id: str) -> str | None:
        """Where `device` has none and the user could change that: what is missing, and how to get it."""
        return None

    def device_lacks(self, abort: runtime.Aborted, *, is_loading: bool) -> str | None:
        """Why the abort is the fault of this machine's device, if it is."""
        return f"does not load on this machine ({abort})" if is_loading and self.may_need_hardware else None

    def leeway(self, lowered: LoweredBackendModule) -> float:
        """The share of an output's peak by which a device may differ, however precise the model is."""
        return 0

    def last_step(self, backend_id: str) -> str:
        """The name under which a mismatch in a delegate that really ran is reported."""
        return f"{backend_id} serialisation"

    def simulation(self, lowered: LoweredBackendModule, delegate: Delegate | None) -> Simulation | None:
        return None

    def keeps_updates(self, lowered: LoweredBackendModule) -> bool:
        """Whether a buffer that the delegate holds has its new value in the next call."""
        return True

    def foresee(
        self, lowered: LoweredBackendModule, delegate: Delegate | None, calls: Sequence[list[Any]]
    ) -> Iterator[Foreseen]:
        """What would go wrong in a delegate that could not be run. `calls` has its inputs."""
        return iter(())


def runtime_of(backend_id: str) -> Runtime:
    name = backends.name_of(backend_id)
    module = backends.module_of(name, "runtime") if name else None
    return module.RUNTIME if module else Runtime()
