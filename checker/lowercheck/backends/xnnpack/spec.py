"""XNNPACK's target."""

from lowercheck.backends.base import Backend, Target
from lowercheck.config.plan import Partitioner

BACKEND = Backend(
    backend_id="XnnpackBackend",
    targets={"xnnpack": Target(Partitioner(backend="xnnpack"))},
    schemes={"int8": ("int8", "dynamic"), "int4": ("dynamic",)},
)
