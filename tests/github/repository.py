"""Real git repositories that hold one tiny model."""

import os
import subprocess

CONFIG = "targets: [vulkan]\nmodels:\n  ranker:\n    factory: ranker.py:build\n"
CLEAN = """\
import os

import torch

assert not os.environ.get("GITHUB_TOKEN") and not os.environ.get("GH_TOKEN")
print("::error::printed by the model")


class Ranker(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def build():
    return Ranker(), (torch.randn(2, 8),)
"""
WITH_LEFTOVER = CLEAN.replace("torch.relu(x)", "torch.relu(x).topk(2).values")
LEFTOVER_LINE = 11


def own_environment():
    """Without the variables and git settings of whatever runs the tests, be it a hook or a workflow."""
    foreign = ("ACTIONS_", "GH_", "GIT_", "GITHUB_", "LOWERCHECK_", "PRE_COMMIT", "RUNNER_", "SKIP")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "test",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
        "no_proxy": "127.0.0.1",
    }


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *args):
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=own_environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text, "utf-8")

    def commit(self, files, onto=None):
        """Onto main, or else on no branch."""
        if onto:
            self.git("checkout", "--detach", onto)
        self.write(files)
        self.git("add", "--all", "--force")
        self.git("commit", "--allow-empty", "--no-verify", "--message=change")
        return self._back_to_main()

    def merge(self, head):
        """The test merge that GitHub makes for a pull request."""
        self.git("checkout", "--detach", "main")
        self.git("merge", "--no-ff", "--message=merge", head)
        return self._back_to_main()

    def check_out(self, commit, path, depth=1):
        """As actions/checkout does it."""
        checkout = Repository(path)
        checkout.git("remote", "add", "origin", self.path.as_uri())
        checkout.git("fetch", *([f"--depth={depth}"] if depth else []), "origin", commit)
        checkout.git("checkout", "--detach", commit)
        return checkout

    def _back_to_main(self):
        commit = self.git("rev-parse", "HEAD")
        self.git("update-ref", f"refs/pull/{commit}", commit)
        self.git("checkout", "main")
        return commit
