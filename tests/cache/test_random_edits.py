"""After any edit, the cache gives what `--no-cache` gives. EDITS_SEED chooses other edits."""

import os
import random

import msgspec

MODEL = """
{comments}
import io, json, linecache, os, warnings, torch
from parts import helper
warnings.simplefilter(json.load(open("settings"))["warnings"])
{filter}
NEWEST = max(os.scandir("runs"), key=lambda entry: entry.stat().st_mtime).name
SIZE = 8 + int(io.FileIO("raw").read()) + int(linecache.getline("lines", 1)) + int(NEWEST)

def steer():
    from executorch.backends.vulkan import op_registry
    {steering}

def idle():
    return {idle}

class Model(torch.nn.Module):
    def forward(self, x):
        {inner_comments}
        return helper(x.{activation}())

def build():
    steer()
    return Model(), (torch.ones(SIZE + os.path.exists("flag")),)
"""
PARTS = "{helper_comments}\ndef helper(x):\n    return x.topk({k}).values\n"
PASSES = "import warnings\ndef nag(module):\n    {nagging}\n"
CHOICES = {
    "comments": ["", "# one\n# two"],
    "inner_comments": ["", "# three\n"],
    "helper_comments": ["", "\n\n# four"],
    "idle": ["1", "[\n2]"],
    "filter": ["", "warnings.filterwarnings('error', 'nag')"],
    "warnings": ["default", "ignore"],
    "steering": ["pass", "op_registry.vulkan_supported_ops.clear()"],
    "nagging": ["warnings.warn('nag')", "pass"],
    "activation": ["tanh", "erfinv"],
    "k": [2, 3],
    "raw": [0, 1],
    "lines": [0, 2],
    "newest": [0, 4],
    "flag": [False, True],
}
HARMLESS = ("comments", "inner_comments", "helper_comments", "idle")


def write(repo, state):
    repo.write("model.py", MODEL.format(**state))
    repo.write("parts.py", PARTS.format(**state))
    repo.write("passes.py", PASSES.format(**state))
    repo.write("settings", f'{{"warnings": "{state["warnings"]}"}}')
    for name in ("raw", "lines"):
        repo.write(name, str(state[name]))
    for name in CHOICES["newest"]:
        file, time = repo.path / f"runs/{name}", 1 + (name == state["newest"])
        if not file.exists() or file.stat().st_mtime != time:
            os.utime(repo.write(f"runs/{name}", ""), (time, time))
    repo.write("flag", "") if state["flag"] else (repo.path / "flag").unlink(missing_ok=True)


def verdict(result):
    found = msgspec.to_builtins(result)
    return found | {"cached": None, "error": result.error and found["error"] | {"log": None}}


def test_each_verdict_is_that_of_a_run_without_the_cache(repo, monkeypatch):
    chance = random.Random(int(os.environ.get("EDITS_SEED", 1)))
    repo.write(
        "lowercheck.yaml", "targets: vulkan\npasses: passes.py:nag\nmodels: {m: {factory: 'model.py:build'}}"
    )
    state, hits = {name: choices[0] for name, choices in CHOICES.items()}, 0
    write(repo, state)
    assert repo.check_one().error is None
    for name in chance.sample(list(CHOICES), len(CHOICES)):
        before, state = state, state | {name: CHOICES[name][1]}
        write(repo, state)
        result = repo.check_one()
        if result.cached:  # any other is a run without the cache
            hits += 1
            with monkeypatch.context() as patch:
                patch.setattr(repo.engine, "_use_cache", False)
                assert verdict(result) == verdict(repo.check_one()), name
        assert result.cached == (name in HARMLESS), name
        if result.error or chance.random() < 0.3:
            write(repo, state := before)
            repo.check_one()
    assert hits == len(HARMLESS)
