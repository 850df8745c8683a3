import pytest
import yaml

from lowercheck.adopt.discovery import commands, discover
from lowercheck.adopt.first_config import choose, config_text
from lowercheck.adopt.project import Project
from lowercheck.adopt.scripts import harm_of_importing

NET = "import torch\nclass Net(torch.nn.Module):\n    def forward(self, x): return x\n"
EMIT = "def emit(): lower().to_executorch()\n"
MAIN = 'if __name__ == "__main__":\n    '


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"export.py": "lower().to_executorch()"}, {"python export.py": ""}),
        ({"my tools/ship.py": EMIT + MAIN + "app.run(emit)"}, {"python 'my tools/ship.py'": ""}),
        ({"e.py": "from executorch.export import export\nexport(m)"}, {"python e.py": ""}),
        ({"lib.py": EMIT, "e.py": "import lib\nlib.emit()"}, {"python e.py": ""}),
        ({"e.py": "class E:\n    def go(self): self.p.to_executorch()\nE().go()"}, {"python e.py": ""}),
        ({"p/__init__.py": "", "p/e.py": EMIT + "emit()"}, {"python -m p.e": ""}),
        ({"m.py": NET, "tools/e.py": "import m\n" + EMIT + "emit()"}, {"python -m tools.e": ""}),
        ({"lib.py": EMIT, "tests/test_e.py": EMIT + "emit()", "e.py": "torch.export.export(m)"}, {}),
        ({"t.py": EMIT + "loss.backward()\nemit()"}, {"python t.py": "it also trains"}),
        (
            {"e.py": EMIT + "p.add_argument('out')\np.add_argument('-w', required=True)\nemit()"},
            {"python e.py": "it needs out, -w"},
        ),
    ],
)
def test_export_scripts(repo, files, expected):
    assert {one.build.reference: one.obstacle for one in commands(Project(repo(files)))} == expected


@pytest.mark.parametrize(
    ("start", "models"),
    [("", {"export": {"command": "python export.py"}}), ("trainer.fit()\n", {"net": {"class": "m.py:Net"}})],
)
def test_a_script_that_only_exports_is_preferred_to_guesses(repo, start, models):
    project = Project(repo({"m.py": NET, "export.py": start + EMIT + MAIN + "emit()"}))
    config = yaml.safe_load(config_text(choose(discover(project)), ["vulkan"], False, ""))
    assert {name: dict([next(iter(keys.items()))]) for name, keys in config["models"].items()} == models


@pytest.mark.parametrize(
    ("code", "is_harmful"),
    [
        ("for batch in data:\n    model(batch).sum().backward()", True),
        ("def train(): torch.save(model, 'best.pt')\ntrain()", True),
        ("class Trainer:\n    def run(self): self.loss.backward()\nTrainer().run()", True),
        ("open('m.py', mode='w')", True),
        ("open(path, 'wb')", True),
        ("open('new.log', 'w')", False),
        ("from shutil import rmtree\nrmtree('runs')", True),
        ("MNIST('data', download=True)", True),
        ("import cleanup", True),
        (MAIN + "torch.save(model, 'best.pt')", False),
        ("def train(): torch.save(model, 'best.pt')", False),
        ("class Log:\n    def keep(self): torch.save(1, 'f')\nlog = Log()", False),
        ("names = open('a').read().replace('a', 'b')", False),
    ],
)
def test_harm_of_importing(repo, code, is_harmful):
    project = Project(repo({"m.py": NET + code, "cleanup.py": "import os\nos.remove('best.pt')"}))
    assert bool(harm_of_importing(project, project.by_name["m"])) == is_harmful
