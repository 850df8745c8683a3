"""Calibrating once for all the targets that put the same observers into the same graph."""

import operator
from collections.abc import Iterator

import torch
from torch.fx import GraphModule
from torchao.quantization import pt2e

from lowercheck.cache.digests import digest
from lowercheck.worker import graphs, sharing
from lowercheck.worker.flow import Call
from lowercheck.worker.load.fingerprint import tree_text

# All that these learn is in their buffers.
_RECORDING = (pt2e.HistogramObserver, pt2e.MinMaxObserver, pt2e.PerChannelMinMaxObserver)
_PASSIVE = (pt2e.DerivedObserverOrFakeQuantize, pt2e.FixedQParamsObserver, pt2e.PlaceholderObserver)


def still_needed(observed: GraphModule, calls: list[Call], scope: object) -> Iterator[Call]:
    """`calls`, or none once the observers have been given what those taught another pair's."""
    called = [graphs.attribute(node) for node in observed.graph.nodes if node.op == "call_module"]
    is_plain = all(type(module) in _RECORDING + _PASSIVE for module in called) and all(
        node.target is operator.getitem or getattr(node.target, "namespace", None) == "aten"
        for node in observed.graph.nodes
        if node.op in ("call_function", "call_method")
    )
    if not is_plain:
        yield from calls
        return
    places = [called.index(module) if type(module) in _RECORDING else None for module in called]
    observers = {place: called[place] for place in places if place is not None}
    settings = [(type(module), vars(module)) for module in observers.values()]
    state = _state(observed)
    facts = (observed.code, places, settings, state, calls, torch.get_default_dtype(), repr(scope))
    key = digest(tree_text(facts).encode(errors="replace"))
    if (learnt := sharing.find(key)) is not None:
        for place, buffers in learnt.items():
            for name, value in buffers.items():
                setattr(observers[place], name, value)
        return
    yield from calls
    if _state(observed) == state:
        sharing.leave(key, {place: dict(module.named_buffers()) for place, module in observers.items()})


def _state(observed: GraphModule) -> str:
    """What a call can read and change, besides the observers."""
    constants = [graphs.attribute(node) for node in observed.graph.nodes if node.op == "get_attr"]
    return tree_text([constants, torch.get_rng_state()])
