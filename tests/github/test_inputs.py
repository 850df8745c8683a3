import pytest

from lowercheck.errors import LowercheckError
from lowercheck.github.inputs import read_inputs


def read(**inputs):
    variables = {f"LOWERCHECK_{name.upper()}": value for name, value in ({"mode": "check"} | inputs).items()}
    return read_inputs(variables | {"RUNNER_TEMP": "temp"})


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"mode": "Merge"}, {"mode": "merge"}),
        ({"comment": "False"}, {"comment": "false"}),
        ({"compare": ""}, {"compare": "true"}),
        ({"shard": " 1 / 3\n"}, {"shard": "1/3"}),
        ({"config": "audio\\lowercheck.yaml\n"}, {"config": "audio/lowercheck.yaml"}),
        ({"args": "--target\n  'vulkan'\n"}, {"args": "--target vulkan"}),
    ],
)
def test_inputs_as_people_type_them(typed, clean):
    assert read(**typed) == read(**clean)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"mode": "post"}, "`mode` must be check or merge or comment, not post"),
        ({"mode": ""}, "`mode` must not be empty"),
        ({"mode": "check\n"}, "`mode` must not be empty or have spaces"),
        ({"comment": "no"}, "`comment` must be true or false, not no"),
        ({"fail_on": "slower"}, "`fail-on` must be failure or worse, not slower"),
        ({"fail_on": "worse", "compare": "false"}, "needs a base"),
        ({"shard": "1"}, "`shard` must be I/N"),
        ({"shard": "1/2", "mode": "merge"}, "`shard` is for the jobs that check"),
        ({"args": "--target 'vulkan"}, "`args` cannot be split"),
        ({"args": "-c other.yaml"}, "use the input `config`"),
        ({"args": "--shard=1/2"}, "use the input `shard`"),
        ({"args": "--watch"}, "does not take --watch"),
    ],
)
def test_a_bad_input_is_named(inputs, message):
    with pytest.raises(LowercheckError, match=message):
        read(**inputs)
