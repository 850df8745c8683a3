"""What a serialised delegate proves by itself, on every release."""

from importlib.metadata import version

import pytest

pytestmark = pytest.mark.every_release
HALF = {"options": {"force_fp16": True}}
on_1_4 = pytest.mark.skipif(not version("executorch").startswith("1.4."), reason="later releases mend it")


@pytest.mark.parametrize(
    ("function", "settings", "words"),
    [
        ("lambda x=ROWS * 8000: (x * x + 1).log()", HALF, "float16 ends at 65504"),
        ("lambda x=ROWS: (x + 3000) - 3000", HALF, "in float16, its result is off by"),
        ("lambda x=ints(3, 6, low=2**20, high=2**21): (x * x).float()", None, "int32 ends at"),
    ],
)
def test_a_value_that_does_not_fit_fails_with_its_line(tiny, function, settings, words):
    (fault,) = tiny(function, settings).numerics.faults
    assert (fault.kind, fault.file, fault.line) == ("narrowing", "model.py", 4)
    assert words in fault.reason


def test_rounding_and_an_overflowing_mask_pass_in_float16(tiny):
    layers = "lambda x=ROWS, linear=nn.Linear(6, 6), at=ints(3): linear(x).tanh().index_select(1, at)"
    masked = "lambda x=ROWS, mask=(ROWS > 1).float(): (x + mask * -100 * 1000).cumsum(0).softmax(1)"
    assert tiny(f"{layers}, {masked}", HALF).numerics.faults == []


@on_1_4
@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("lambda x=ROWS: ((y := x * 2), y.clone())", "expects 2 results, and the delegate has 1"),
        ("lambda x=ROWS, y=rand(3, 6): x.clone().copy_(y) * 2", "left out input 0"),
    ],
)
def test_a_delegate_that_disagrees_with_its_call_fails(tiny, function, words):
    (fault,) = tiny(function).numerics.faults
    assert fault.kind == "misfit"
    assert words in fault.reason


@on_1_4
def test_a_dynamic_size_fails_at_an_operator_that_cannot_resize(tiny):
    function = "lambda x=FRAMES, at=ints(3): x.index_select(1, at).flip(0)"
    (fault,) = tiny(function, {"options": {"require_dynamic_shapes": False}}).numerics.faults
    assert (fault.kind, fault.line) == ("cannot-resize", 4)
    assert "`aten.index_select`" in fault.title
    assert tiny(function, {"options": {"require_dynamic_shapes": True}}).status == "pass"


def test_int4_weights_are_unpacked_as_the_shader_does(tiny):
    settings = {"quantize": {"weights": "int4", "activations": "float"}}
    result = tiny("lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x)", settings)
    assert (result.status, result.numerics.status) == ("pass", "match")


@on_1_4
def test_the_number_that_flatc_refuses_is_named_with_its_line(tiny):
    error = tiny("lambda x=ROWS: x + torch.full((3, 6), float('-inf'))").error
    assert (error.type, error.file, error.line) == ("CalledProcessError", "model.py", 4)
    assert "-inf in a call of aten.full" in error.message


def test_float64_is_refused_only_if_it_is_serialised_so(tiny):
    function = "lambda x=rand(3, 8).double(), layer=nn.Linear(8, 4).double(): layer(x)"
    narrowed, wide = (tiny(function, {"options": {"downcast_64_bit": each}}) for each in (True, False))
    assert (narrowed.status, narrowed.partitions) == ("pass", 1)
    assert len(wide.refused) == wide.partitions  # 1.7 leaves it all on the CPU
