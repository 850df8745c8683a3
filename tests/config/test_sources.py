import pytest

from lowercheck.config.plan import Dimension, Input, Source

IMAGE = {"forward": (Input(shape=(1, 3)),)}
TOKENS = Dimension(name="n", min=1, max=8, example=8)


def config(keys):
    return f"targets: vulkan\nmodels:\n  m: {{{keys}}}"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("factory: models.py:Net.build", Source(factory="models.py:Net.build")),
        ("file: out\\net.pt2", Source(file="out/net.pt2")),
        ("file: nets/small.py", Source(file="nets/small.py")),
        ("class: a:Eager", Source(class_="a:Eager")),
        ("class: a:N, inputs: [[1, 3]]", Source(class_="a:N", methods=IMAGE)),
        ("class: a:N, inputs: [1, 3]", Source(class_="a:N", methods=IMAGE)),
        ("class: a:N, inputs: {shape: [1, 3], dtype: float}", Source(class_="a:N", methods=IMAGE)),
        (
            "class: a:N, args: [[1, 2]], kwargs: {eps: 1e-5, norm: None}, weights: w.pt",
            Source(class_="a:N", args=([1, 2],), kwargs={"eps": 1e-5, "norm": None}, weights="w.pt"),
        ),
        (
            "class: a:N, methods: {step: [[], "
            "{shape: [{name: n, max: 8}], dtype: long, range: [0, 9], keyword: k}]}",
            Source(
                class_="a:N",
                methods={
                    "step": (
                        Input(shape=()),
                        Input(shape=(TOKENS,), dtype="int64", range=(0, 9), keyword="k"),
                    )
                },
            ),
        ),
    ],
)
def test_forms(load, keys, expected):
    assert load(config(keys)).pairs[0].source == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "needs one of 'factory', 'class' and 'file'"),
        ("factory: a:b, class: a:B", "has both 'factory' and 'class'"),
        ("factory: a:b, weights: w.pt", "'weights' goes with 'class'"),
        ("file: w.pth", "weights go with 'class'"),
        ("class: a:N, kwargs: {limit: .inf}", "finite numbers"),
        ("class: a:N, inputs: [1], methods: {f: [1]}", "not both"),
        ("class: a:N, methods: {}", "at least one method"),
        ("class: a:N, methods: {a b: [1]}", "not the name of a method"),
        ("class: a:N, inputs: []", "at least one tensor"),
        ("class: a:N, inputs: 1x3x8", "a list of sizes"),
        ("class: a:N, inputs: [[1, -1]]", "a whole number from 0"),
        ("class: a:N, inputs: {shape: [1], dtype: flaot32}", "did you mean 'float32'?"),
        ("class: a:N, inputs: {shape: [1], range: [2, 1]}", "lowest value first"),
        ("class: a:N, inputs: {shape: [1], dtype: uint8, range: [0, 256]}", "fit uint8"),
        ("class: a:N, inputs: [{shape: [1], keyword: k}, {shape: [1], keyword: k}]", "two inputs"),
        ("class: a:N, inputs: [[{name: n, min: 4, max: 4}]]", "min below max"),
        ("class: a:N, inputs: [[{name: n, max: 4, example: 1}]]", "at least 2"),
        ("class: a:N, inputs: [[{name: n, max: 4}], [{name: n, max: 5}]]", "the same min, max and example"),
    ],
)
def test_refused(refusal, keys, message):
    found = refusal(config(keys))
    assert found.startswith("3: ")
    assert message in found
