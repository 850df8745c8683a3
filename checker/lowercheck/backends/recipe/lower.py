"""Calling the team's recipe, and checking what it returns."""

from collections.abc import Mapping
from typing import cast

from lowercheck.backends.base import Options
from lowercheck.config.plan import Quantize
from lowercheck.worker.flow import Recipe
from lowercheck.worker.load.models import RegistrationError


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    made = options["function"]()
    made = dict(made) if isinstance(made, Mapping) else {"partitioner": made}
    if unknown := [key for key in made if key not in Recipe.__annotations__]:
        known = ", ".join(Recipe.__annotations__)
        raise RegistrationError(f"the recipe returned the unknown key {unknown[0]!r}; known: {known}")
    found = made.get("partitioner")
    made["partitioner"] = list(found) if isinstance(found, list | tuple) else [found]
    if not found or not all(hasattr(partitioner, "partition") for partitioner in made["partitioner"]):
        raise RegistrationError("the recipe must return a partitioner, or a mapping with `partitioner`")
    if not quantize:
        made.pop("quantizer", None)
    return cast(Recipe, made)
