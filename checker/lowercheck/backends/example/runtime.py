"""The example backend has no runtime."""

from lowercheck.worker.verify.backend import Runtime

RUNTIME = Runtime()
RUNTIME.is_its_last_graph = True
