"""Runs the steps of action.yml as they are written, the way GitHub's runner does.

The cache and artifact actions are stand-ins that copy files.
"""

import fnmatch
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import yaml
from tests.github.repository import own_environment
from tests.github.server import REPOSITORY, TOKEN, zipped

ROOT = Path(__file__).parents[2]


def copy_action(path):
    """What a user of the Action or the hook downloads. Building it must leave nothing in this tree."""
    for folder in ("checker", "templates"):
        shutil.copytree(
            ROOT / folder, path / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for file in ("action.yml", "pyproject.toml", "setup.py", "README.md", "requirements-light.txt"):
        shutil.copy(ROOT / file, path)
    return path


class Job:
    """One use of the Action. `caches` maps keys to paths, the oldest first, and outlives the job."""

    def __init__(self, github, folder, event, payload, *, commit="", origin=None, run=100, caches=None):
        self.github, self.run_id = github, run
        self.caches = {} if caches is None else caches
        self.folder = Path(tempfile.mkdtemp(prefix="job é ", dir=folder))
        self.workspace, self.temp = self.folder / "workspace", self.folder / "temp"
        self.temp.mkdir()
        if origin:
            origin.check_out(commit, self.workspace)
        else:
            self.workspace.mkdir()
        (self.folder / "event.json").write_text(json.dumps(payload))
        self.environment = own_environment() | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": github.api_url,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(run),
            "GITHUB_SERVER_URL": github.origin,
            "GITHUB_SHA": commit,
            "GITHUB_TOKEN": TOKEN,  # as when a workflow sets it for the whole job
            "GITHUB_WORKSPACE": str(self.workspace),
            "INVOCATION_ID": self.folder.name,  # a runner has variables that differ in every job
            "RUNNER_TEMP": str(self.temp),
        }
        self.uploads_fail = False
        self.values = {"github.token": TOKEN}
        self.passed, self.log, self.summary, self.outputs = True, "", "", {}

    def run(self, **inputs):
        action = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
        assert inputs.keys() <= action["inputs"].keys()
        for name, declared in action["inputs"].items():
            self.values[f"inputs.{name}"] = inputs.get(name, self._expand(declared["default"]))
        for step in action["runs"]["steps"]:
            condition = step.get("if", "True").removeprefix("${{").removesuffix("}}")
            if (self.passed or "cancelled()" in condition) and self._evaluate(condition):
                worked = self._shell(step) if "run" in step else self._use(step)
                self.passed &= worked or step.get("continue-on-error", False)
        self.outputs = {name: self._expand(output["value"]) for name, output in action["outputs"].items()}
        return self

    @property
    def commands(self):
        """The lines of the log that the runner would obey."""
        obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return [line for line in obeyed.splitlines() if line.lstrip().startswith("::") or "##[" in line]

    @property
    def results(self):
        return json.loads(Path(self.outputs["results"]).read_bytes())

    def _evaluate(self, expression):
        python = re.sub(r"\b(?:steps|inputs|github)\.[\w.-]+", r"value('\g<0>')", expression)
        python = python.replace("!cancelled()", "True").replace("&&", "and").replace("||", "or")
        return eval(python, {"value": lambda name: self.values.get(name, "")})

    def _expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: self._evaluate(found[1]), str(text))

    def _shell(self, step):
        files = {name: self.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", self._expand(step["run"])],
            cwd=self.workspace,
            env=self.environment | files | {name: self._expand(value) for name, value in step["env"].items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        print(done.stdout, end="")  # pytest shows it on failure
        self.log += done.stdout
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text("utf-8")
        outputs = files["GITHUB_OUTPUT"].read_text("utf-8")
        for name, line, _, lines in re.findall(r"(?ms)^([\w-]+)(?:=([^\n]*)|<<(\w+)\n(.*?)\n\3)$", outputs):
            self.values[f"steps.{step['id']}.outputs.{name}"] = line or lines
        return done.returncode == 0

    def _use(self, step):
        given = {name: self._expand(value) for name, value in step["with"].items()}
        path = Path(given["path"])
        match step["uses"].partition("@")[0]:
            case "actions/cache/restore":
                prefixes = filter(None, (given["key"], given.get("restore-keys")))
                keys = [key for prefix in prefixes for key in reversed(self.caches) if key.startswith(prefix)]
                if keys:
                    _copy(self.caches[keys[0]], path)
            case "actions/cache/save":
                self.caches.setdefault(given["key"], path)
            case "actions/upload-artifact":
                if self.uploads_fail:
                    return False
                files = [file for file in path.rglob("*") if file.is_file()]
                archive = zipped({str(file.relative_to(path)): file.read_bytes() for file in files})
                self.github.add_artifact(self.run_id, given["name"], archive)
            case "actions/download-artifact":
                of_run = [one for one in self.github.artifacts if one["run"] == self.run_id]
                found = [one for one in of_run if fnmatch.fnmatch(one["name"], given["pattern"])]
                for one in found:
                    unzipped(one).extractall(path / one["name"] if len(found) > 1 else path)
            case other:
                raise NotImplementedError(other)
        return True


def unzipped(artifact):
    return zipfile.ZipFile(io.BytesIO(artifact["zip"]))


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)
