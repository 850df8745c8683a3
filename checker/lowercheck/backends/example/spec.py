"""The example backend's target."""

from lowercheck.backends.base import Backend, Target
from lowercheck.config.plan import Partitioner

BACKEND = Backend(
    backend_id="ExampleBackend",
    targets={"example": Target(Partitioner(backend="example"), quantized=True)},
    schemes={"int8": ("int8",)},
)
