import random

import pytest

from lowercheck.adopt.discovery import discover
from lowercheck.adopt.project import Project

MODEL = """
from torch import nn
class Net(nn.Module):
    def __init__(self, {}): ...
    def forward(self, x): ...
"""


@pytest.fixture
def built(repo):
    def build(script, parameters="width", **more):
        files = {"m.py": MODEL.format(parameters), "train.py": f"from m import Net\n{script}"}
        files |= {name.replace("_", "."): text for name, text in more.items()}
        [model] = discover(Project(repo(files)))
        return model.build

    return build


@pytest.mark.parametrize(
    ("script", "more"),
    [
        ("Net(12)", {}),
        ("w = 1\nw = w * 12\nNet(width=w)\nw = 2", {}),
        ("p.add_argument('-n', '--n-units', default=12)\nNet(args.n_units)", {}),
        ("p.add_argument('--big', action='store_true')\nNet(99 if args.big else 12)", {}),
        ("def run(w): Net(w)\nrun(12)", {}),
        ("given = dict(width=12, rate=3)\nNet(**given)", {}),
        ("import consts\nNet(consts.W)", {"consts_py": "W = 12"}),
        ("Net(load()['model']['units'])", {"c_yaml": "model: {units: 12}"}),
        ("Net(**load())", {"c_json": '{"width": 12}'}),
        ("", {"README_md": "```python\r\nfrom m import Net\r\nNet(12)\r\n```"}),
    ],
)
def test_arguments_come_from_the_projects_own_calls(built, script, more):
    build = built(script, **more)
    assert (build.kwargs, build.guessed, build.missing) == ({"width": 12}, (), ())


def test_a_size_from_the_data_is_a_marked_guess(built):
    build = built("Net(len(data.classes))", "num_classes")
    assert (build.kwargs, build.guessed) == ({"num_classes": 10}, ("num_classes",))


def test_no_gpu_and_no_download_is_asked_for(built):
    build = built("Net('cuda')", "device, pretrained=True")
    assert build.kwargs == {"device": "cpu", "pretrained": False}


@pytest.mark.parametrize(
    "script",
    [
        "a = b\nb = a\nNet(a)",
        "Net([0] * 10_000_000_000)",
        "Net(1 / 0)",
        "Net(open('x').read())",
        "a = [0] * 99\n" + "a = [a, a]\n" * 99 + "Net(a) if 0 else 0",
    ],
)
def test_values_that_cannot_be_known_end(built, script):
    build = built(script, c_yaml="a: &a [*a]\nwidth: *a")
    assert build.missing == ("width",)


def test_any_literal_arrives_as_it_was_written(built):
    draw = random.Random(0)

    def literal(depth):
        items = [literal(depth - 1) for _ in range(draw.randrange(3) if depth else 0)]
        return draw.choice([items, tuple(items), dict(enumerate(items)), -2, 1e-9, "a'\n\"", True])

    for value in (literal(3) for _ in range(40)):
        build = built(f"Net({value!r})")
        scope = {}
        exec("def build():\n" + build.body.replace("from m import Net", "Net = dict") + "    pass", scope)
        assert (scope["build"]() or build.kwargs) == {"width": value}


def test_a_variable_that_holds_a_model_is_no_setting(built):
    assert built("model = Net(load().model)").missing == ("width",)
