"""A base's code, in a process that is isolated as a worker is."""

import json
import subprocess
import sys

import msgspec
import pytest

from lowercheck import api
from lowercheck.compare.base_tree import base_tree, in_base
from lowercheck.isolation import system_calls
from lowercheck.jobs import Project

START = """
import contextlib, ctypes, json, os, shutil, subprocess, sys, msgspec
from pathlib import Path
from lowercheck.isolation.entering import isolate
from lowercheck.jobs import Project

project = msgspec.json.decode(sys.argv[1], type=Project)
isolate(project, contextlib.nullcontext)
libc = ctypes.CDLL(None)

def sh(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout

def native_read(path):
    buffer = ctypes.create_string_buffer(100)
    libc.read(libc.open(path.encode(), os.O_RDONLY), buffer, 99)
    return buffer.value.decode()

def native_write(path):
    libc.write(libc.open(path.encode(), os.O_WRONLY | os.O_TRUNC), b"base", 4)
"""
READERS = {"python": "Path(p).read_text()", "native": "native_read(p)", "program": "sh('cat ' + p)"}
WRITERS = {
    "python": "Path(p).write_text('base')",
    "native": "native_write(p)",
    "program": "sh('printf base > ' + p)",
}
PATHS = ["net.pt", "runs/a/b/net.pt", "../weights/v1/net.pt", "link/net.pt"]
UNUSED_BYTES = 64 << 20


@pytest.fixture(params=["system calls", "python calls"])
def watched(request, monkeypatch):
    if request.param == "python calls":  # nobody answers, as on a system that does not allow it
        monkeypatch.setattr(system_calls, "_is_supported", lambda: False)
    elif not system_calls._is_supported():
        pytest.skip("it needs Linux 5.5")
    return request.param == "system calls"


@pytest.fixture
def project(repo, tmp_path):
    (repo.root / "link").symlink_to(tmp_path / "disk")
    repo.commit({".gitignore": "*.pt\nruns/\n"})
    (tmp_path / "disk").mkdir()
    repo.write({path: f"trained {path}" for path in PATHS})
    (repo.root / "runs/a/b/unused.pt").write_bytes(b"x" * UNUSED_BYTES)
    return repo


def state(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_size, path.stat().st_ctime_ns) for path in files}


def at_base(repo, expression, statements=""):
    """The value, after checking that the user's files are as they were and the unused one was not copied."""

    def work(tree):
        root = str(tree.root)
        project = Project(folder=root, root=root, python_path=(), isolation=tree.isolation)
        code = f"{START}\n{statements}\nprint(json.dumps({expression}))"
        command = [sys.executable, "-c", code, msgspec.json.encode(project)]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=100)
        assert sum(path.lstat().st_blocks * 512 for path in tree.root.rglob("*")) < UNUSED_BYTES
        return done

    before = state(repo.root.parent)
    done = in_base(repo.config, "HEAD", work)
    assert state(repo.root.parent) == before
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("reader", READERS)
def test_files_can_be_read(project, watched, reader):
    paths = [path for path in PATHS if watched or reader != "native" or ".." not in path]
    assert at_base(project, f"[{READERS[reader]} for p in {paths}]") == [f"trained {path}" for path in paths]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_changes_only_the_bases_copy(project, watched, writer):
    statements = f"for p in {PATHS}: os.stat(p); {WRITERS[writer]}"
    assert at_base(project, f"[Path(p).read_text() for p in {PATHS}]", statements) == ["base"] * len(PATHS)


def test_files_can_be_listed_added_to_moved_and_removed(project, watched):
    statements = """
sizes = {path.name: path.stat().st_size for path in Path("runs").rglob("*.pt")}
sh("printf ' more' >> net.pt; mv runs/a/b/net.pt moved.pt; git config user.name base")
shutil.rmtree("../weights")
"""
    values = "[sizes, open('net.pt').read(), open('moved.pt').read(), os.path.exists('../weights/v1')]"
    assert at_base(project, values, statements) == [
        {"net.pt": len("trained runs/a/b/net.pt"), "unused.pt": UNUSED_BYTES},
        "trained net.pt more",
        "trained runs/a/b/net.pt",
        False,
    ]


def test_an_absolute_path_can_read_the_work_tree_but_not_change_it(project, watched):
    attempts = [WRITERS["python"], "os.remove(p)", "os.rename(p, 'mine')", "os.link(p, 'mine')"]
    attempts += [WRITERS["native"], WRITERS["program"], "sh(f'rm -f \"{p}\"')"] if watched else []
    paths = [str(project.root / name) for name in ("net.pt", ".git/HEAD", "new.pte")]
    statements = "".join(
        f"\nfor p in {paths}:\n  with contextlib.suppress(OSError): {attempt}"
        for attempt in (each.replace("' + p)", "' + repr(p))") for each in attempts)
    )
    assert at_base(project, f"open({paths[0]!r}).read()", statements) == "trained net.pt"


def test_what_may_have_come_from_a_stand_in_is_not_cached(project, tmp_path):
    def work(tree):
        store = tree.store(tmp_path / "cache")
        store.write("pairs/before", 1)
        (tree.root / "net.pt").read_bytes()  # nothing announces it
        store.write("pairs/after", 1)
        return [store.read(f"pairs/{name}", int) for name in ("before", "after")]

    with base_tree(project.config, "HEAD") as tree:
        assert work(tree) == [1, None]


FACTORY = """
import glob, os, safetensors.torch, torch

def build():
    scale = safetensors.torch.load_file(max(glob.glob("runs/*/*.safetensors")))["scale"]
    model = torch.nn.Linear(len(scale), len(torch.load("../weights/outputs.pt")))
    assert scale.all()
    torch.save(model.state_dict(), "net.pt")
    return model, (scale[None],)
"""


@pytest.mark.parametrize("watched", ["system calls"], indirect=True)
def test_a_base_that_loads_and_saves_checkpoints(project, watched):
    import safetensors.torch
    import torch

    safetensors.torch.save_file({"scale": torch.ones(4)}, project.root / "runs/a/last.safetensors")
    torch.save(torch.ones(2), project.root.parent / "weights/outputs.pt")
    config = "targets: [vulkan]\nmodels:\n  net: {factory: 'net.py:build'}\n"
    project.commit({"lowercheck.yaml": config, "net.py": FACTORY})
    project.write({"net.py": FACTORY.replace("torch.save(", "(")})
    report = api.check(project.config, base="HEAD")
    assert (report.passed, report.notes, report.comparison.problem) == (True, [], None)
    assert all(change.base_status == "pass" for change in report.comparison.changes)
    assert (project.root / "net.pt").read_text() == "trained net.pt"
