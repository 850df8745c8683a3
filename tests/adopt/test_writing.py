import subprocess
import sys
from pathlib import Path, PurePosixPath

import pytest
import yaml

from lowercheck.adopt.automation import hook_entry
from lowercheck.cli.main import run
from lowercheck.config.load import load_plan
from lowercheck.config.schema import schema_text

ROOT = Path(__file__).parents[2]
NET = "import torch\nclass TinyNet(torch.nn.Module):\n    def forward(self, x): return x\n"
HOOKS = ".pre-commit-config.yaml"


def test_the_config_loads_and_no_code_was_run(repo, capsys):
    root = repo({"my nets é/a: b.py": NET + "open('ran', 'w')", "b.py": NET, "old.py": "print 'x'"})
    assert run(["init", "--target", "XNNPACK"]) == 0
    pairs = load_plan(root / "lowercheck.yaml").pairs
    assert {pair.name: pair.source.class_ for pair in pairs} == {
        "tiny_net/xnnpack": "b.py:TinyNet",
        "tiny_net_2/xnnpack": "my nets é/a: b.py:TinyNet",
    }
    assert not (root / "ran").exists()
    assert "not valid Python: old.py" in capsys.readouterr().out


def test_a_package_elsewhere_gets_a_python_path(repo):
    root = repo({"python/shop/__init__.py": "", "python/shop/net.py": NET})
    assert run(["init"]) == 0
    plan = load_plan(root / "lowercheck.yaml")
    assert (plan.python_path, plan.pairs[0].source.class_) == (("python", "."), "shop.net:TinyNet")


def test_many_models_give_a_short_config(repo, capsys):
    root = repo({f"m{number}.py": NET for number in range(30)})
    assert run(["init"]) == 0
    assert len({pair.model for pair in load_plan(root / "lowercheck.yaml").pairs}) == 8
    assert "22 more found" in capsys.readouterr().out


def test_a_model_in_a_training_script_is_not_registered(repo, capsys):
    root = repo({"train.py": NET + "torch.save(TinyNet(), 'best.pt')", "m.py": NET})
    assert run(["init"]) == 0
    assert {pair.source.class_ for pair in load_plan(root / "lowercheck.yaml").pairs} == {"m.py:TinyNet"}
    assert "train.py:TinyNet: importing train.py calls torch.save" in capsys.readouterr().out


def test_a_file_of_builders_replaces_nothing(repo):
    code = NET + "    def __init__(self, size): ...\nTinyNet((1, 2))"
    root = repo({"m.py": code, "lowercheck_models.py": "mine"})
    assert run(["init"]) == 0
    assert (
        load_plan(root / "lowercheck.yaml").pairs[0].source.class_ == "lowercheck_models1.py:build_tiny_net"
    )
    assert "size=(1, 2)" in (root / "lowercheck_models1.py").read_text()
    assert (root / "lowercheck_models.py").read_text() == "mine"


def test_without_models_the_config_shows_how(repo, capsys):
    config = repo({}) / "lowercheck.yaml"
    assert run(["init"]) == 0
    assert "No model was found" in capsys.readouterr().out
    config.write_text(config.read_text().replace("  # my_", "  my_").replace("  #   ", "    "))
    assert load_plan(config).pairs[0].model == "my_model"


def test_nothing_is_overwritten(repo, capsys):
    names = ("lowercheck.yml", ".github/workflows/lowercheck.yml", "lowercheck.schema.json", HOOKS)
    root = repo(dict.fromkeys(names, "mine"))
    assert run(["init"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert run(["init", "--workflow", "--hook", "--schema"]) == 0
    assert "repo: local" in capsys.readouterr().out
    assert {(root / name).read_text() for name in names} == {"mine"}
    assert not (root / "lowercheck.yaml").exists()


def test_an_unknown_target_writes_nothing(repo, capsys):
    root = repo({})
    assert run(["init", "--target", "vulcan"]) == 2
    assert "did you mean 'vulkan'" in capsys.readouterr().err
    assert not (root / "lowercheck.yaml").exists()


def test_the_workflow_is_the_example_and_the_schema_is_linked(repo):
    root = repo({"m.py": NET})
    assert run(["init", "--workflow", "--schema"]) == 0
    example = (ROOT / "examples/workflows/lowercheck.yml").read_text()
    assert (root / ".github/workflows/lowercheck.yml").read_text() == example
    assert (root / "lowercheck.schema.json").read_text() == schema_text()
    assert "$schema=lowercheck.schema.json" in (root / "lowercheck.yaml").read_text()


def test_the_workflow_follows_the_default_branch(repo):
    root = repo({})
    for command in (
        "-c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m start",
        "update-ref refs/remotes/origin/release/next HEAD",
        "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/release/next",
    ):
        subprocess.run(["git", *command.split()], check=True)
    assert run(["init", "--workflow"]) == 0
    assert "branches: [release/next]" in (root / ".github/workflows/lowercheck.yml").read_text()


def test_a_second_config_gets_its_own_workflow_and_hook(repo):
    root = repo({"audio app/m.py": NET})
    assert run(["init", "--hook"]) == run(["init", "--config", "audio app", "--workflow", "--hook"]) == 0
    workflow = yaml.safe_load((root / ".github/workflows/lowercheck-audio-app.yml").read_text())
    assert workflow["jobs"]["lowercheck"]["steps"][-1]["with"] == {"config": "audio app/lowercheck.yaml"}
    entries = [one["hooks"][0]["entry"] for one in yaml.safe_load((root / HOOKS).read_text())["repos"]]
    assert entries == ["lowercheck check", "lowercheck check --config 'audio app/lowercheck.yaml'"]
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True)
    assert (root / ".git/hooks/pre-merge-commit").exists()
    skipping = ["env", "SKIP=lowercheck", f"PRE_COMMIT_HOME={root}/home", sys.executable, "-m", "pre_commit"]
    assert subprocess.check_output([*skipping, "run", "--all-files"], text=True).count("Skipped") == 2


@pytest.mark.parametrize(
    "existing",
    [
        "# ours\nrepos:\n  - repo: meta\n    hooks: [{id: identity}]",
        "repos:\r\n-   repo: meta\r\n    hooks: [{id: identity}]\r\n",
    ],
)
def test_the_hook_is_appended_once(repo, existing):
    hooks = repo({HOOKS: existing}) / HOOKS
    assert run(["init", "--hook"]) == run(["init", "--hook"]) == 0
    assert hooks.read_bytes().startswith(existing.encode())
    assert [one["repo"] for one in yaml.safe_load(hooks.read_text())["repos"]] == ["meta", "local"]


def test_the_hook_is_not_appended_to_another_list(repo, capsys):
    existing = "repos:\n- repo: meta\n  hooks: [{id: identity}]\ndefault_stages:\n- pre-push\n"
    hooks = repo({HOOKS: existing}) / HOOKS
    assert run(["init", "--hook"]) == 0
    assert hooks.read_text() == existing
    assert "Add this under" in capsys.readouterr().out


def test_the_hook_runs_as_the_published_one_does():
    published = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]
    local = yaml.safe_load(hook_entry(PurePosixPath("lowercheck.yaml")))[0]["hooks"][0]
    assert local == {
        key: published[key] for key in published.keys() - {"description", "minimum_pre_commit_version"}
    }
