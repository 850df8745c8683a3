import pytest
from tests.adopt.sources import IMPORTS, net

EAGER = "from executorch.examples.models.model_base import EagerModelBase as B\nclass E(B): ..."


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


def test_losses_are_known_by_their_file_too(found):
    assert list(found({"Myloss.py": IMPORTS + net("Smooth"), "m.py": IMPORTS + net() + net("SSIM")})) == [
        "m.py:Net"
    ]
