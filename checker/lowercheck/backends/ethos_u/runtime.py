"""What Vela compiles runs only on an NPU, so the TOSA graph that it was given is simulated."""

from lowercheck.backends.tosa.runtime import RUNTIME

__all__ = ["RUNTIME"]
