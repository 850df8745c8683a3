"""Any other backend, through a function of the team's."""

from collections.abc import Mapping
from typing import Any

from lowercheck.config.plan import Quantize
from lowercheck.worker.context import Context
from lowercheck.worker.load.models import RegistrationError
from lowercheck.worker.targets.base import Recipe

_KEYS = ("partitioner", "quantizer", "edge_config", "emit_config", "passes")


def warm() -> None:
    """The team's code runs only in its own pair's process."""


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    arguments = dict(options)
    reference = arguments.pop("function")
    made = context.imports.resolve(reference)(**arguments)
    made = dict(made) if isinstance(made, Mapping) else {"partitioner": made}
    if unknown := [key for key in made if key not in _KEYS]:
        raise RegistrationError(
            f"{reference} returned the unknown key {unknown[0]!r}; known: {', '.join(_KEYS)}"
        )
    found = made.pop("partitioner", None)
    partitioners = list(found) if isinstance(found, list | tuple) else [found]
    if not partitioners or not all(hasattr(partitioner, "partition") for partitioner in partitioners):
        raise RegistrationError(f"{reference} must return a partitioner, or a mapping with `partitioner`")
    return Recipe(partitioners, **made)
