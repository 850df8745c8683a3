"""Arm's own CONV2D is the oracle for the products that stand in for it."""

import numpy
import pytest
import tosa_reference_model as reference
import tosa_serializer as ts
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.backends.tosa.convolutions import as_products
from lowercheck.backends.tosa.graph import Editor
from lowercheck.backends.tosa.schema import Op

pytestmark = pytest.mark.every_release


def rewritten(graph, **options):
    editor = Editor(graph)
    as_products(editor, **options)
    return editor.finish()


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def convolution(
    integer=True, batch=1, size=(2, 2), kernel=(1, 1), stride=(1, 1), dilation=(1, 1), pad=(0,) * 4, **forced
):
    """A graph of one CONV2D whose output has `size`, and its input. `forced` makes it irregular."""
    random = numpy.random.default_rng(0)
    dtype, sums = (ts.DType.INT8, ts.DType.INT32) if integer else (ts.DType.FP32, ts.DType.FP32)
    extent = [
        (size[axis] - 1) * stride[axis] + (kernel[axis] - 1) * dilation[axis] + 1 - sum(pad[2 * axis :][:2])
        for axis in range(2)
    ]
    if min(extent) < 1:
        return None

    def values(*shape):
        return random.integers(-128, 128, shape).astype(numpy.int8 if integer else numpy.float32)

    image, biases = values(batch, *extent, 3), forced.get("biases", 5)
    writer = ts.TosaSerializer("", targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
    writer.addInputTensor(ts.TosaSerializerTensor("x", image.shape, dtype))
    writer.addConst([5, *kernel, 3], dtype, values(5, *kernel, 3), name="w")
    writer.addConst([biases], sums, values(biases).astype("i4" if integer else "f4"), name="b")
    writer.addConst([1], dtype, [forced.get("zero", -7 if integer else 0)], name="x0")
    writer.addConst([1], dtype, [3 if integer else 0], name="w0")
    block = writer.currRegion.currBasicBlock
    block.addTensor("y", forced.get("output", [batch, *size, 5]), sums)
    attribute = ts.TosaSerializerAttribute()
    attribute.Conv2dAttribute(
        pad=pad,
        stride=forced.get("declared_stride", stride),
        dilation=dilation,
        local_bound=False,
        acc_type=forced.get("sums", sums),
    )
    writer.addOperator(ts.Op.CONV2D, ["x", "w", "b", "x0", "w0"], ["y"], attribute)
    block.addOutput("y")
    return writer.serialize(), [image]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.builds(
        convolution,
        integer=st.booleans(),
        batch=st.integers(1, 3),
        size=pairs(1, 5),
        kernel=pairs(1, 3),
        stride=pairs(1, 3),
        dilation=pairs(1, 3),
        pad=st.tuples(*[st.integers(0, 2)] * 4),
        biases=st.sampled_from([1, 5]),
    ).filter(bool)
)
def test_the_products_equal_the_convolution(case):
    graph, inputs = case
    products = rewritten(graph, worthwhile=0)
    assert Op.CONV2D not in [operator.Op() for operator in Editor(products).operators]
    (expected,), (actual,) = (reference.run(each, inputs)[0] for each in (graph, products))
    numpy.testing.assert_array_equal(
        actual, expected, strict=True
    )  # whole numbers add up exactly in any order


@pytest.mark.parametrize(
    "fault",
    [
        {"biases": 4},
        {"output": [1, 2, 3, 5]},
        {"output": [1, 2, 2, 4]},
        {"output": [2, 2, 2, 5]},
        {"output": [4, 5]},
        {"declared_stride": (2, 1)},
        {"declared_stride": (0, 1), "size": (1, 1)},
        {"pad": (-1, 0, 0, 0)},
        {"sums": ts.DType.FP32},
    ],
    ids=str,
)
def test_an_invalid_convolution_is_left_for_the_reference_model_to_refuse(fault):
    graph, _ = convolution(**fault)
    assert rewritten(graph, worthwhile=0) is graph


def test_a_small_convolution_stays():
    graph, _ = convolution()
    assert rewritten(graph) is graph
