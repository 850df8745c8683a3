import torch
from torch.export import Dim

from lowercheck.worker.load import dynamic_shapes
from lowercheck.worker.load.models import Method


class Scale(torch.nn.Module):
    def forward(self, times, x):
        return x * times


def test_a_dynamic_integer_before_a_tensor_does_not_take_its_ranges():
    args = (3, torch.ones(4, 8))
    program = torch.export.export(Scale(), args, dynamic_shapes=(Dim.DYNAMIC, {0: Dim("n", max=16)}))
    times, x = dynamic_shapes.of_program(Method(program, args))
    assert times is None
    assert {axis: size.max for axis, size in x.items()} == {0: 16}
