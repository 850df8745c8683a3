"""The example backend has no runtime."""

from lowercheck.worker.verify.backend import Runtime

RUNTIME = Runtime()
RUNTIME.serializes_graph_as_is = True
