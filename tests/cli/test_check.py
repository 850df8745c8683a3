"""The real command, from cold."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

COMMAND = [sys.executable, "-P", "-m", "lowercheck"]
SECOND = "  n: {factory: 'model.py:build'}\n"


def start(folder, *args, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *args], cwd=folder.path, env=os.environ | (env or {}), **pipes)


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_runs_at_once_then_a_cached_one_that_imports_no_torch(cold):
    subprocess.run(["git", "init", "-q"], cwd=cold.path, check=True)
    runs = [start(cold, "--format", "json") for _ in range(2)]
    first, second = [json.loads(run.communicate(timeout=300)[0])["results"] for run in runs]
    assert [run.returncode for run in runs] == [1, 1]
    assert first[0]["leftovers"] == second[0]["leftovers"] != []

    again = cold.command("--format", "json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(again.stdout)["results"] == [first[0] | {"cached": True}]
    assert not {"torch", "rich", "jinja2", "requests"} & {
        line.split()[-1] for line in again.stderr.splitlines()
    }
    status = subprocess.check_output(["git", "status", "--short"], cwd=cold.path, text=True)
    assert status.split() == ["??", "lowercheck.yaml", "??", "model.py"]

    assert cold.command("accept").returncode == 0
    assert cold.command().returncode == 0


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGINT, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -9)]
)
def test_no_process_or_temporary_file_outlives_lowercheck(cold, tmp_path, how, status):
    hang = "import os, subprocess, time; subprocess.Popen(['sleep', '600'], start_new_session=True)"
    hang += "; open(f'started{os.getpid()}', 'w'); time.sleep(600)"
    cold.edit("model.py", "return Model()", f"{hang}; return Model()")
    cold.write("lowercheck.yaml", (cold.path / "lowercheck.yaml").read_text() + SECOND)
    (scratch := tmp_path / "scratch").mkdir()
    run = start(cold, "--jobs", "2", env={"TMPDIR": str(scratch)})
    wait_until(lambda: len(list(cold.path.glob("started*"))) == 2)
    tree = psutil.Process(run.pid).children(recursive=True)
    assert len(tree) >= 5
    if how == signal.SIGINT:  # the root worker goes first, as when memory runs out
        tree[0].kill()
    run.send_signal(how)
    assert run.communicate(timeout=60)[1].strip() in ("", "interrupted")
    assert run.returncode == status
    wait_until(lambda: all(map(is_gone, tree)) and not list(scratch.iterdir()))


@pytest.mark.every_release
@pytest.mark.slow
def test_workers_that_are_spawned_give_the_same_facts_under_a_temporary_folder_with_spaces(cold):
    cold.edit("lowercheck.yaml", "vulkan", "[vulkan, ethos-u55]")
    (scratch := cold.path / "temp files").mkdir()
    forked, spawned = (
        json.loads(cold.command("--no-cache", "--format", "json", env=env).stdout)["results"]
        for env in ({}, {"LOWERCHECK_START_METHOD": "spawn", "TMPDIR": str(scratch)})
    )
    assert forked == spawned
    assert [result["status"] for result in forked] == ["fail", "fail"]


def test_watch_checks_again_on_a_save_and_fills_the_cache(cold):
    run = start(cold, "--watch", "--format", "json", "--output", "out.json")

    def statuses():
        out = cold.path / "out.json"
        return out.exists() and [result["status"] for result in json.loads(out.read_text())["results"]]

    try:
        wait_until(lambda: statuses() == ["fail"])
        cold.edit("model.py", "import torch", "import torch, (")
        wait_until(lambda: statuses() == ["error"])
        cold.edit("model.py", ".topk(2).values", "")
        cold.edit("model.py", "import torch, (", "import torch")
        wait_until(lambda: statuses() == ["pass"])
    finally:
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=300)
    assert run.returncode == 130
    assert json.loads(cold.command("--format", "json").stdout)["results"][0]["cached"]


@pytest.mark.slow
def test_a_base_run_imports_the_bases_code_from_an_editable_install(cold, tmp_path):
    def git(*args):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args], cwd=cold.path, check=True
        )

    # One package is found through the path, and one through a finder, as setuptools installs them.
    cold.write("lib/by_path/__init__.py", "def step(x): return x")
    cold.write("vendor/by_finder/__init__.py", "def step(x): return x")
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(f"""
import importlib.util, sys
sys.path.append({str(cold.path / "lib")!r})
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "by_finder":
            file = {str(cold.path / "vendor/by_finder/__init__.py")!r}
            return importlib.util.spec_from_file_location(name, file)
sys.meta_path.append(Finder)
""")
    cold.edit("model.py", "import torch", "import torch, by_path, by_finder")
    cold.edit("model.py", "x.tanh().topk(2).values", "by_finder.step(by_path.step(x.tanh()))")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "base")
    cold.edit("lib/by_path/__init__.py", "return x", "return x.topk(4).values")
    cold.edit("vendor/by_finder/__init__.py", "return x", "return x.cumsum(0)")

    done = cold.command("--base", "HEAD", "--format", "json", env={"PYTHONPATH": str(site)})
    (change,) = json.loads(done.stdout)["comparison"]["changes"]
    assert (change["base_status"], change["head_status"]) == ("pass", "fail")
    assert [one["file"] for one in change["new_leftovers"]] == [
        "lib/by_path/__init__.py",
        "vendor/by_finder/__init__.py",
    ]


def test_a_missing_backend_dependency_gives_the_install_command(cold, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['tosa_serializer'] = None")
    cold.edit("lowercheck.yaml", "vulkan", "tosa-fp")
    done = cold.command(env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stdout) == (2, "")
    assert ("tosa-tools" if sys.version_info >= (3, 14) else "'executorch[ethos-u]==") in done.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--target", "vulcan"], "vulkan"),
        (["--shard", "3/2"], "I/N"),
        (["--watch", "--base", "HEAD"], "cannot be combined"),
        (["--output", "lowercheck.yaml"], "would replace lowercheck.yaml"),
        (["--output", "reports/"], "not a folder's"),
        (["--jobs", "1", "accept"], "lowercheck accept ..."),
        (["--config", "missing.yaml"], "missing.yaml"),
    ],
)
def test_wrong_usage_is_status_2(cold, args, message):
    done = cold.command(*args)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)


def test_the_name_of_the_output_gives_its_format_and_a_log_keeps_its_content(cold):
    assert cold.command("--output", "saved.json").returncode == 1
    assert json.loads((cold.path / "saved.json").read_text())["schema"] == 1
    log = cold.write("ci.log", "earlier\n")
    script = '"$0" -m lowercheck report saved.json --output /dev/stderr 2>>ci.log; "$0" -m lowercheck >&-'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=cold.path, capture_output=True, text=True)
    assert log.read_text().startswith("earlier\nerror: m on vulkan")
    assert (done.returncode, done.stderr) == (2, "error: standard output is closed\n")


@pytest.mark.slow
def test_two_accepts_at_once_keep_both_pairs(cold):
    cold.write("lowercheck.yaml", (cold.path / "lowercheck.yaml").read_text() + SECOND)
    names = [result["model"] for result in json.loads(cold.command("--format", "json").stdout)["results"]]
    for _ in range(5):
        (cold.path / "lowercheck.baseline.yaml").unlink(missing_ok=True)
        for run in [start(cold, "accept", name) for name in names]:
            run.communicate()
        assert cold.command().returncode == 0


def test_watch_notices_that_a_file_which_the_config_names_has_come(cold):
    (cold.path / "model.py").rename(cold.path / "draft.py")
    with start(cold, "--watch") as run:
        try:
            assert "there is no file" in run.stderr.readline()
            assert run.stderr.readline().startswith("Watching")
            (cold.path / "draft.py").rename(cold.path / "model.py")
            assert "m/vulkan: lowered" in run.stderr.readline()
        finally:
            run.kill()
