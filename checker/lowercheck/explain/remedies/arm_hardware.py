"""A neighbouring TOSA profile, or a later Ethos-U."""

from collections.abc import Iterator
from typing import Any

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, backend_of, is_symbolic, options_of, troubles
from lowercheck.results import Result

_LATEST_NPU = "ethos-u85-256"


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    options = options_of(pair)
    if not result.error and not troubles(result):  # other hardware is no answer to wrong numbers
        return
    if backend_of(pair) == "ethos-u" and not options["accelerator"].startswith("ethos-u85"):
        yield Offer(
            title=f"an {_LATEST_NPU}",
            settings={"options": {"accelerator": _LATEST_NPU}},
            cost=f"other hardware: the program no longer runs on an {options['accelerator']}",
            other_hardware=True,
        )
    if backend_of(pair) != "tosa":
        return
    version, *parts = options["spec"].split("+")
    if not {"INT", "FP"} <= set(parts):
        yield _spec(pair, version, ["INT", "FP", *parts])
    if any("bfloat16" in one.tensors for one in troubles(result)) and "bf16" not in parts:
        yield _spec(pair, version, [*parts, "bf16"])
    if is_symbolic(result) and "shape" not in parts:
        yield _spec(pair, max(version, "TOSA-1.1"), [*parts, "shape"])


def _spec(pair: Pair, version: str, parts: list[str]) -> Offer:
    spec = "+".join([version, *dict.fromkeys(parts)])
    settings: dict[str, Any] = {"options": {"spec": spec}}
    if pair.target not in ("tosa-fp", "tosa-int") or (pair.target == "tosa-int") != bool(
        pair.pipeline.quantize
    ):
        settings["quantize"] = bool(pair.pipeline.quantize)  # with both profiles, the base would decide
    return Offer(
        title=spec,
        settings=settings,
        cost=f"other hardware: it must implement {spec}, not just {options_of(pair)['spec']}",
        other_hardware=True,
    )
