"""Handing Arm's reference model each large CONV2D as a MATMUL with the same sums.

It does them ten times as fast that way, and Arm lowers every linear layer to CONV2D too.
A convolution that is irregular in any way stays, for the reference model to judge.
"""

import math
from typing import Any, NamedTuple

import numpy

from lowercheck.backends.tosa.graph import Editor, Tensor, items
from lowercheck.backends.tosa.schema import Attribute, DType, Op, tosa

_SUMS_IN = {DType.FP32: DType.FP32, DType.INT8: DType.INT32}
_WORTHWHILE = 16  # multiplications for each value that has to be rearranged


class _Convolution(NamedTuple):
    image: Tensor
    weight: Tensor
    bias: Tensor
    image_zero: Tensor
    weight_zero: Tensor
    output: Tensor
    pad: list[int]  # top, bottom, left, right
    stride: list[int]
    dilation: list[int]

    @property
    def padded(self) -> tuple[int, int]:
        return self.image.shape[1] + sum(self.pad[:2]), self.image.shape[2] + sum(self.pad[2:])


def as_products(editor: Editor, worthwhile: int = _WORTHWHILE) -> None:
    for operator in editor.operators:
        convolution = _regular(editor, operator)
        if convolution and _reuse(convolution) >= worthwhile:
            with editor.replacing(operator):
                _multiply(editor, convolution)


def _regular(editor: Editor, operator: Any) -> _Convolution | None:
    """None unless it is a CONV2D that passes each of the specification's checks."""
    form = (operator.Op(), operator.AttributeType(), operator.InputsLength(), operator.OutputsLength())
    if form != (Op.CONV2D, Attribute.Conv2dAttribute, 5, 1):
        return None
    attribute = tosa.Conv2dAttribute()
    attribute.Init(operator.Attribute().Bytes, operator.Attribute().Pos)
    tensors = list(map(editor.tensor, items(operator, "Inputs") + items(operator, "Outputs")))
    image, weight, bias, image_zero, weight_zero, output = tensors
    pad, stride, dilation = (items(attribute, field) for field in ("Pad", "Stride", "Dilation"))
    sums = _SUMS_IN.get(image.dtype)
    if (
        {weight.dtype, image_zero.dtype, weight_zero.dtype} != {image.dtype}
        or {bias.dtype, output.dtype, attribute.AccType()} != {sums}
        or list(map(len, (image.shape, weight.shape, output.shape, pad, stride, dilation)))
        != [4, 4, 4, 4, 2, 2]
        or min(pad) < 0
        or min(*stride, *dilation, *image.shape, *weight.shape, *output.shape) < 1
    ):
        return None
    found = _Convolution(image, weight, bias, image_zero, weight_zero, output, pad, stride, dilation)
    covered = tuple(
        (output.shape[axis + 1] - 1) * stride[axis] + (weight.shape[axis + 1] - 1) * dilation[axis] + 1
        for axis in range(2)
    )
    fits = (
        covered == found.padded
        and (output.shape[0], output.shape[3], weight.shape[3])
        == (image.shape[0], weight.shape[0], image.shape[3])
        and bias.shape in ((1,), weight.shape[:1])
        and image_zero.shape == weight_zero.shape == (1,)
    )
    return found if fits else None


def _reuse(convolution: _Convolution) -> float:
    rows, columns = math.prod(convolution.output.shape[:3]), convolution.output.shape[3]
    depth = math.prod(convolution.weight.shape[1:])
    return 1 / (1 / rows + 1 / columns + 1 / depth)


def _multiply(editor: Editor, convolution: _Convolution) -> None:
    _, weight, bias, image_zero, weight_zero, output, *_ = convolution
    rows, columns, depth = math.prod(output.shape[:3]), output.shape[3], math.prod(weight.shape[1:])
    left = editor.reshape(_patches(editor, convolution), [1, rows, depth])
    right = editor.transpose(editor.reshape(weight, [1, columns, depth]), [0, 2, 1])
    sums = editor.compute(Op.MATMUL, [left, right, image_zero, weight_zero], [1, rows, columns], output.dtype)
    biased = editor.compute(Op.ADD, [sums, editor.reshape(bias, [1, 1, *bias.shape])], sums.shape, sums.dtype)
    editor.reshape_into(biased, output)


def _patches(editor: Editor, convolution: _Convolution) -> Tensor:
    """The pixels under the kernel, for each output pixel in turn."""
    image, (height, width) = convolution.image, convolution.padded
    batch, *_, channels = image.shape
    if any(convolution.pad):
        padding = editor.shape([0, 0, *convolution.pad, 0, 0])
        inputs = [image, padding, convolution.image_zero]
        image = editor.compute(Op.PAD, inputs, [batch, height, width, channels], image.dtype)
    if convolution.weight.shape[1:3] == (1, 1) and convolution.stride == [1, 1]:
        return image
    y, x, down, across = numpy.indices(convolution.output.shape[1:3] + convolution.weight.shape[1:3])
    row = y * convolution.stride[0] + down * convolution.dilation[0]
    column = x * convolution.stride[1] + across * convolution.dilation[1]
    indices = editor.indices(numpy.tile((row * width + column).ravel(), (batch, 1)))
    pixels = editor.reshape(image, [batch, height * width, channels])
    return editor.compute(Op.GATHER, [pixels, indices], [*indices.shape, channels], image.dtype)
