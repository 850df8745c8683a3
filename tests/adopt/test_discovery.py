import pytest

from lowercheck.adopt.discovery import discover
from lowercheck.adopt.project import Project

IMPORTS = "import torch, timm, torchvision\nfrom torch import nn\nfrom transformers import AutoModel\n"
EAGER = "from executorch.examples.models.model_base import EagerModelBase as B\nclass E(B): ..."
TOKENS = {"shape": [1, 16], "dtype": "int64"}


def net(name="Net", layer="nn.Linear(4, 2)", parameters="", inputs="x", base="nn.Module"):
    return (
        f"class {name}({base}):\n"
        f"    def __init__(self, {parameters}):\n        super().__init__()\n        self.layer = {layer}\n"
        f"    def forward(self, {inputs}): ...\n"
    )


@pytest.fixture
def found(repo):
    return lambda files: {one.build.reference: one for one in discover(Project(repo(files)))}


def test_parts_bases_and_losses_are_left_out(found):
    models = found(
        {
            "src/shop/__init__.py": "",
            "src/shop/parts/__init__.py": "from .blocks import Block as Unit, stem",
            "src/shop/parts/blocks.py": IMPORTS + net("Block") + net("Stem") + "def stem(): return Stem()",
            "src/shop/net.py": IMPORTS
            + "from .parts import Unit\nfrom shop import parts\n"
            + net("Base")
            + net("Net", "[parts.stem(), Unit()]", base="Base")
            + net("FocalLoss", "Net()"),
        }
    )
    assert list(models) == ["shop.net:Net"]


def test_scripts_import_from_their_own_folder(found):
    files = {
        "tools/a.py": IMPORTS + net("Block"),
        "tools/b.py": IMPORTS + "from a import Block\n" + net(layer="Block()"),
    }
    assert list(found(files)) == ["tools/b.py:Net"]


@pytest.mark.parametrize(
    "body",
    [
        "return Net().eval(), (torch.randn(1, 4),)",
        "model = Net(); model = model.eval(); args = (1,); return model, args",
        "return {'model': Net(), 'args': ()}",
        "return torch.export.export(Net(), ())",
        "return _case(Net)",
    ],
)
def test_a_factory_stands_for_its_class(found, body):
    helper = "def _case(kind): return kind(), (torch.ones(1),)\n"
    models = found({"m.py": IMPORTS + net() + helper + f"def build():\n    {body}"})
    assert [(one.key, reference) for reference, one in models.items()] == [("factory", "m.py:build")]


def test_forms_that_bring_their_own_inputs(found):
    models = found(
        {
            "arm.py": IMPORTS + net() + "ModelUnderTest = Net()\nModelInputs = ()",
            "eager.py": EAGER,
            "out/net.pt2": "",
        }
    )
    assert {reference: (one.key, one.inputs) for reference, one in models.items()} == {
        "arm.py": ("file", None),
        "eager.py:E": ("class", None),
        "out/net.pt2": ("file", None),
    }


def test_a_function_that_builds_a_module_is_a_class_but_a_script_is_not(found):
    code = (
        "def build(n=2):\n    m = torchvision.models.resnet18()\n    return m\ndef main(): return build()\n"
    )
    [model] = found({"m.py": IMPORTS + code + "def train(): return nn.Sequential()"}).values()
    assert (model.key, model.build.reference, model.inputs) == ("class", "m.py:build", [[1, 3, 224, 224]])


def test_arguments_come_from_a_call_or_are_asked_for(found):
    code = net("A", "nn.Linear(width, 2)", "width, name") + net("B", parameters="config, depth=2")
    models = found({"m.py": IMPORTS + code + "A(size, 'x')\nA(7, name='x')"})
    assert (models["m.py:A"].build.kwargs, models["m.py:A"].inputs) == ({"width": 7, "name": "x"}, [[1, 7]])
    assert models["m.py:B"].build.missing == ("config",)


@pytest.mark.parametrize(
    ("code", "inputs"),
    [
        (net(layer="nn.Sequential(nn.Conv1d(c, 2, 3), nn.Linear(9, 1))", parameters="c=40"), [[1, 40, 128]]),
        (net(layer="nn.Conv2d(1, 2, 3)") + "Net()(torch.randn(8, 1, 28, 28))", [[1, 1, 28, 28]]),
        (net(layer="[nn.Conv1d(2 if i == 0 else 9, 9, 3) for i in range(4)]"), [[1, 2, 128]]),
        (net(layer="[conv3x3(), nn.Linear(9, 1)]"), [[1, 3, 224, 224]]),
        (net("Block", "nn.Linear(n, n)", "n") + net(layer="Block(12)"), [[1, 12]]),
        (net(layer="timm.create_model('x')"), [[1, 3, 224, 224]]),
        (net(layer="nn.Embedding(9, 2)"), [TOKENS]),
        (
            net(layer="AutoModel.from_pretrained('x')", inputs="input_ids, cache=None, *, attention_mask"),
            [TOKENS, TOKENS | {"range": [1, 1], "keyword": "attention_mask"}],
        ),
    ],
)
def test_guessed_inputs(found, code, inputs):
    assert found({"m.py": IMPORTS + code})["m.py:Net"].inputs == inputs


def test_other_peoples_code_and_tests_are_not_searched(found):
    names = ("env/lib/m.py", ".hidden/m.py", "tests/m.py", "test_m.py", "sub/m.py", "build/lib/m.py")
    assert found(dict.fromkeys(names, IMPORTS + net()) | {"env/pyvenv.cfg": "", "sub/.git": ""}) == {}


def test_circular_definitions_end(found):
    files = {"a.py": "from b import X\nclass A(B): ...\nclass B(A): ...\nX()", "b.py": "from a import X"}
    assert list(found(files | {"m.py": IMPORTS + net(layer="Net()")})) == ["m.py:Net"]


def test_star_imports_are_seen_through(found):
    models = found(
        {
            "unet/__init__.py": "from .model import *",
            "unet/parts.py": IMPORTS + net("Down", "nn.Conv2d(n, 8, 3)", "n") + net("Up", parameters="n"),
            "unet/model.py": "from .parts import *\n" + net("UNet", "[Down(planes), Up(8)]", "planes"),
            "train.py": "from unet import *\nUNet(5)",
        }
    )
    assert {name: (one.build.kwargs, one.inputs) for name, one in models.items()} == {
        "unet.model:UNet": ({"planes": 5}, [[1, 5, 224, 224]])
    }


def test_the_model_that_a_script_builds_comes_first_and_parts_are_spare(found):
    code = IMPORTS + net("Other") + net("UnusedBlock") + net("Backbone") + net(layer="Backbone()")
    models = found({"m.py": code, "train.py": "import m\nm.Backbone()\nm.Net()"})
    assert [one.name for one in models.values() if not one.is_spare] == ["Net", "Other"]


@pytest.mark.parametrize(
    ("layer", "script", "inputs"),
    [
        ("nn.Conv2d(1, 2, 3)", "Net()\ntorchvision.datasets.MNIST('.')", [[1, 1, 28, 28]]),
        ("nn.Conv2d(3, 2, 3)", "Net()\nT.Resize(80)\nT.CenterCrop((64, 48))", [[1, 3, 64, 48]]),
        ("nn.Conv2d(3, 2, 3)", "p.add_argument('--img-size', default=96)\nNet()", [[1, 3, 96, 96]]),
        ("nn.LSTM(40, 2)", "Net()", [[1, 16, 40]]),
        ("[]", "m = Net().eval()\nx = torch.ones(2, 9)\ntorch.onnx.export(m, (x,), 'f')", [[2, 9]]),
        ("[]", "m = Net()\nm(torch.randint(0, 9, (1, 7)))", [{"shape": [1, 7], "dtype": "int64"}]),
    ],
)
def test_input_sizes_come_from_the_scripts(found, layer, script, inputs):
    start = IMPORTS + "import torchvision.transforms as T\nfrom m import Net\n"
    assert (
        found({"m.py": IMPORTS + net(layer=layer), "train.py": start + script})["m.py:Net"].inputs == inputs
    )


def test_inputs_fit_the_layer_that_forward_calls_first(found):
    code = net(layer="nn.Linear(9, 2); self.stem = nn.Conv1d(1, 9, 3)")
    code = code.replace("...", "return self.layer(self.stem(x.unsqueeze(1)))")
    assert found({"m.py": IMPORTS + code})["m.py:Net"].inputs == [[1, 128]]


def test_losses_are_known_by_their_file_too(found):
    assert list(found({"Myloss.py": IMPORTS + net("Smooth"), "m.py": IMPORTS + net() + net("SSIM")})) == [
        "m.py:Net"
    ]
