"""Running a serialised TOSA graph on Arm's reference model."""

import importlib.metadata
import math

import tosa_reference_model as reference
from numpy import ndarray
from packaging.version import Version

from lowercheck.backends.tosa import convolutions
from lowercheck.backends.tosa.graph import MAX_BYTES, Editor
from lowercheck.backends.tosa.schema import DType, Op
from lowercheck.worker.compat import shortcuts
from lowercheck.worker.compat.runtime import Aborted

_ROUNDING = (Op.RESCALE, Op.TABLE, Op.CLAMP, Op.AVG_POOL2D, Op.CAST)
_MAX_LAYER_BYTES = 2**30
# Later releases gain nothing from products, which cost them two more copies of the weights.
_HAS_SLOW_CONVOLUTIONS = Version(importlib.metadata.version("tosa-tools")) < Version("2026.11")


def run(graph: bytes, inputs: list[ndarray]) -> tuple[list[ndarray], list[ndarray]]:
    """Its outputs, and each int8 tensor that it rounds on the way."""
    count = None
    if len(graph) <= MAX_BYTES:
        editor = Editor(graph)
        count = len(editor.outputs)
        editor.outputs += [name for name in _layers(editor) if name not in editor.outputs[:count]]
        if _HAS_SLOW_CONVOLUTIONS and shortcuts.wanted():
            convolutions.as_products(editor)
        graph = editor.finish()
    results, status = reference.run(graph, inputs, initialize_variable_tensor_from_numpy=True)
    if status != reference.GraphStatus.TOSA_VALID:
        raise Aborted(f"the TOSA reference model ended with {status.name}")
    return results[:count], [result for result in results if count and result.dtype == "int8"]


def _layers(editor: Editor) -> list[bytes]:
    made = [editor.tensor(operator.Outputs(0)) for operator in editor.operators if operator.Op() in _ROUNDING]
    layers = [tensor for tensor in made if tensor.dtype == DType.INT8]
    fits = sum(math.prod(tensor.shape) for tensor in layers) <= _MAX_LAYER_BYTES
    return [tensor.name for tensor in layers if fits]
