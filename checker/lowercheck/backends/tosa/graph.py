"""Replacing operators and adding outputs in a serialised TOSA graph, and keeping every other byte."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy

from lowercheck.backends.tosa.schema import Attribute, DType, Op, tosa

MAX_BYTES = 2**30  # a graph near 2 GiB keeps its weights at fixed positions
_ALIGNMENT = 16


class Tensor(NamedTuple):
    name: bytes
    shape: tuple[int, ...]
    dtype: int


class Editor:
    """Writes a new main block.

    A flatbuffer points only forwards. So the new tables go in front of the old buffer, and refer to the old
    ones where they lie: at negative offsets, since a builder counts back from its own end.
    """

    def __init__(self, content: bytes) -> None:
        self._content, self._graph = content, tosa.TosaGraph.GetRootAs(content)
        self._block = self._graph.Regions(0).Blocks(0)
        self.operators = items(self._block, "Operators")
        self._named = {tensor.Name(): tensor for tensor in items(self._block, "Tensors")}
        self._builder = flatbuffers.Builder()
        self._builder.Prep(_ALIGNMENT, 0)
        self.inputs: list[bytes] = items(self._block, "Inputs")
        self.outputs: list[bytes] = items(self._block, "Outputs")
        self._replaced: dict[int, list[int]] = {}
        self._written: list[int] = []
        self._tensors = list(map(_offset, items(self._block, "Tensors")))
        self._shapes = list(map(_offset, items(self._block, "Shapes")))
        self._names = (b"lowercheck %d" % number for number in itertools.count())

    def tensor(self, name: bytes) -> Tensor:
        table = self._named[name]
        return Tensor(name, tuple(items(table, "Shape")), table.Type())

    @contextlib.contextmanager
    def replacing(self, operator: Any) -> Iterator[None]:
        """The operators that are written meanwhile take its place."""
        self._written = []
        yield
        self._replaced[_offset(operator)] = self._written

    def compute(self, op: int, inputs: Sequence[Tensor], shape: Sequence[int], dtype: int) -> Tensor:
        return self._emit(op, inputs, self._declare(shape, dtype))

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        return self.reshape_into(tensor, self._declare(shape, tensor.dtype))

    def reshape_into(self, tensor: Tensor, output: Tensor) -> Tensor:
        return self._emit(Op.RESHAPE, [tensor, self.shape(output.shape)], output)

    def transpose(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        output = self._declare([tensor.shape[axis] for axis in order], tensor.dtype)
        return self._emit(Op.TRANSPOSE, [tensor], output, Perms=self._numbers(order, "<i4"))

    def indices(self, values: numpy.ndarray) -> Tensor:
        data = self._builder.CreateByteVector(values.astype("<i4").tobytes())
        return self._emit(Op.CONST, [], self._declare(values.shape, DType.INT32, Data=data))

    def shape(self, sizes: Sequence[int]) -> Tensor:
        name, data = next(self._names), self._builder.CreateByteVector(numpy.array(sizes, "<i8").tobytes())
        self._shapes.append(self._table("TosaShape", Name=self._text(name), Rank=len(sizes), Data=data))
        return self._emit(Op.CONST_SHAPE, [], Tensor(name, (len(sizes),), DType.SHAPE))

    def finish(self) -> bytes:
        block, (region, *regions) = self._block, items(self._graph, "Regions")
        if not self._replaced and self.outputs == items(block, "Outputs"):
            return self._content
        operators = [new for old in map(_offset, self.operators) for new in self._replaced.get(old, [old])]
        main = self._table(
            "TosaBasicBlock",
            Name=self._text(block.Name()),
            Operators=self._vector(operators),
            Tensors=self._vector(self._tensors),
            Shapes=self._vector(self._shapes),
            Inputs=self._texts(self.inputs),
            Outputs=self._texts(self.outputs),
        )
        blocks = self._vector([main, *map(_offset, items(region, "Blocks")[1:])])
        first = self._table("TosaRegion", Name=self._text(region.Name()), Blocks=blocks)
        written_by = self._graph.SoftwareVersion()
        root = self._table(
            "TosaGraph",
            Version=_offset(self._graph.Version()),
            Regions=self._vector([first, *map(_offset, regions)]),
            SoftwareVersion=_offset(written_by) if written_by else 0,
        )
        self._builder.Finish(root, file_identifier=self._content[4:8])
        return bytes(self._builder.Output()) + self._content

    def _declare(self, shape: Sequence[int], dtype: int, **more: int) -> Tensor:
        name, sizes = next(self._names), self._numbers(shape, "<i4")
        self._tensors.append(
            self._table("TosaTensor", Name=self._text(name), Shape=sizes, Type=dtype, **more)
        )
        return Tensor(name, tuple(shape), dtype)

    def _emit(self, op: int, inputs: Sequence[Tensor], output: Tensor, **attribute: int) -> Tensor:
        operator = self._table(
            "TosaOperator",
            Op=op,
            AttributeType=_ATTRIBUTES[op],
            Attribute=self._table("TransposeAttribute", **attribute),  # the others have no fields
            Inputs=self._texts([tensor.name for tensor in inputs]),
            Outputs=self._texts([output.name]),
        )
        self._written.append(operator)
        return output

    def _table(self, kind: str, **fields: int) -> int:
        getattr(tosa, f"{kind}Start")(self._builder)
        for name, value in fields.items():
            getattr(tosa, f"{kind}Add{name}")(self._builder, value)
        return getattr(tosa, f"{kind}End")(self._builder)

    def _vector(self, offsets: list[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return self._builder.EndVector()

    def _numbers(self, values: Sequence[int], dtype: str) -> int:
        return self._builder.CreateNumpyVector(numpy.array(values, dtype))

    def _text(self, text: bytes) -> int:
        return self._builder.CreateString(text)

    def _texts(self, texts: Sequence[bytes]) -> int:
        return self._vector(list(map(self._text, texts)))


_ATTRIBUTES = {
    Op.ADD: Attribute.AddAttribute,
    Op.CONST: Attribute.ConstAttribute,
    Op.CONST_SHAPE: Attribute.ConstShapeAttribute,
    Op.GATHER: Attribute.GatherAttribute,
    Op.MATMUL: Attribute.MatMulAttribute,
    Op.PAD: Attribute.PadAttribute,
    Op.RESHAPE: Attribute.ReshapeAttribute,
    Op.TRANSPOSE: Attribute.TransposeAttribute,
}


def items(table: Any, field: str) -> list[Any]:
    return list(map(getattr(table, field), range(getattr(table, f"{field}Length")())))


def _offset(table: Any) -> int:
    return -table._tab.Pos
