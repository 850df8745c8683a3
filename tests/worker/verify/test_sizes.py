import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lowercheck.worker.verify.sizes import stretched

SEEDED = settings(derandomize=True, deadline=None, database=None)


@SEEDED
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(0, 2), st.integers(1, 9))
def test_a_stretched_input_keeps_its_start_and_takes_no_new_value(shape, axis, length):
    axis %= len(shape)
    tensor = (
        torch.randperm(torch.Size(shape).numel(), generator=torch.Generator().manual_seed(0)).view(shape) * 2
    )
    result, common = stretched(tensor, axis, length), min(length, shape[axis])
    assert list(result.shape) == [*shape[:axis], length, *shape[axis + 1 :]]
    assert torch.equal(result.narrow(axis, 0, common), tensor.narrow(axis, 0, common))
    assert torch.isin(result, tensor).all()


@SEEDED
@given(st.integers(0, 50), st.integers(3, 6), st.integers(1, 20))
def test_positions_count_on(first, have, length):
    positions = torch.arange(first, first + have)[None]
    assert stretched(positions, 1, length).tolist() == [list(range(first, first + length))]
