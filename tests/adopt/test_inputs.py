import pytest
from tests.adopt.sources import IMPORTS, net

TOKENS = {"shape": [1, 16], "dtype": "int64"}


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


def test_a_call_with_no_inputs_is_no_example(found):
    script = IMPORTS + "from m import Net\nNet()\nm = Net()\ntorch.export.export(m, ())"
    assert found({"m.py": IMPORTS + net(), "train.py": script})["m.py:Net"].inputs == [[1, 4]]
