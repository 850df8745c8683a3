"""The cache is never stale, and spares what it can."""

import bz2
import importlib.util
import json
import os
import shutil
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from tests.conftest import Folder

import lowercheck

CONFIG = "targets: vulkan\nmodels:\n  m: {factory: 'model.py:build'}\n"
MODEL = """
import json, os, pathlib, subprocess, torch
{top}
class Model(torch.nn.Module):
    def forward(self, x):
        {forward}
        return x.topk({k}).values

def build():
    return Model(), (torch.ones(8),)
"""
LOADER = """
class Data:
    def __len__(self): return 1
    def __getitem__(self, index): return int(open('k').read())
if not os.environ.get("LOADING"):  # since Python 3.14 its worker imports this file again
    os.environ["LOADING"] = "1"
    (K,) = torch.utils.data.DataLoader(Data(), batch_size=None, num_workers=1)
"""


def model(repo, k, top="", forward="pass"):
    repo.write("lowercheck.yaml", CONFIG)
    repo.write("model.py", MODEL.format(top=top, forward=forward, k=k))


def k_of(repo):
    """The `k` that the facts show, and whether they were cached."""
    result = repo.check_one()
    return int(result.leftovers[0].tensors.rpartition("[")[2].rstrip("]")), result.cached


def needs_no_worker(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(repo.engine, "_lower", None)
        return repo.check_one().cached


def safetensors_file(path, k):
    header = json.dumps({"k": {"dtype": "I32", "shape": [], "data_offsets": [0, 4]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<i", k))


@pytest.mark.parametrize(
    ("k", "top", "forward", "file", "text"),
    [
        ("outer.K", "import outer", "pass", "inner.py", "K = {}"),
        ("inner.K", "", "import inner", "inner.py", "K = {}"),
        ("K", "K = json.load(open('k.json'))", "pass", "k.json", "{}"),
        ("int(pathlib.Path(__file__).with_name('k').read_text())", "", "pass", "k", "{}"),
        ("K", "import numpy\nK = int(numpy.loadtxt('k' + '.txt'))", "pass", "k.txt", "{}"),
        ("K", "import io\nK = int(io.FileIO(chr(107)).read())", "pass", "k", "{}"),
        ("K", "import linecache\nK = int(linecache.getline(chr(107), 1))", "pass", "k", "{}"),
        ("K", "K = int(os.read(os.open('k', 0, dir_fd=os.open('d', 0)), 1))", "pass", "d/k", "{}"),
        ("K", "import runpy\nK = runpy.run_path('k.py')['K']", "pass", "k.py", "K = {}"),
        ("K", "import pkgutil\nK = int(pkgutil.get_data('model', 'k'))", "pass", "k", "{}"),
        ("K", "try: open('k', 'x')\nexcept OSError: K = int(open('k').read())", "pass", "k", "{}"),
    ],
)
def test_an_edit_of_the_same_size_and_time_is_noticed(repo, k, top, forward, file, text):
    repo.write("outer.py", "from inner import K")
    model(repo, k, top, forward)
    before = repo.write(file, text.format(2)).stat()
    assert (k_of(repo), k_of(repo)) == ((2, False), (2, True))
    os.utime(repo.write(file, text.format(3)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert k_of(repo) == (3, False)


@pytest.mark.parametrize(
    "top",
    [
        "K = int(subprocess.check_output('cat k', shell=True))",
        "import click\nK = int(click.edit('', editor='cp k', require_save=False))",  # by an installed helper
        "from torch.utils.collect_env import run\nK = int(run('cat k')[1])",
        LOADER,
        "import socket\nsocket.create_connection(('127.0.0.1', PORT)).close()\nK = 2",
    ],
)
def test_what_cannot_be_looked_up_is_lowered_on_every_run(repo, top):
    with socket.create_server(("127.0.0.1", 0)) as server:
        model(repo, "K", top.replace("PORT", str(server.getsockname()[1])))
        repo.write("k", "2")
        assert (k_of(repo), k_of(repo)) == ((2, False), (2, False))


def test_a_checkpoint_that_is_chosen_by_its_time(repo, monkeypatch):
    model(repo, "int(max(os.scandir('runs'), key=lambda entry: entry.stat().st_mtime).name)")
    for k in (2, 3):
        os.utime(repo.write(f"runs/{k}", ""), (k, k))
    assert (k_of(repo), needs_no_worker(repo, monkeypatch)) == ((3, False), True)
    os.utime(repo.path / "runs/2", (4, 4))
    assert k_of(repo) == (2, False)


def test_no_entry_that_was_made_under_other_rules_is_found(repo, monkeypatch):
    """The first release cached a pass for a check that died."""
    model(repo, 2)
    with monkeypatch.context() as patch:
        patch.setattr("lowercheck.cache.entries._FORMAT", 2)
        repo.check_one()
    assert k_of(repo) == (2, False)


def test_a_function_that_only_a_tracer_reads(repo):
    for k in (2, 3):
        model(repo, k)
        result = repo.check_one(CONFIG + "numerics: false\nexport: {strict: true}")
        assert result.leftovers[0].tensors.endswith(f"[{k}]")


def test_weights_read_by_safetensors_or_torch(repo):
    import torch

    savers = {
        "from safetensors.torch import load_file\nK = int(load_file('k')['k'])": safetensors_file,
        "K = torch.load('k')": lambda path, k: torch.save(k, path),
    }
    for offset, (top, save) in enumerate(savers.items()):
        model(repo, "K", top)
        for k in (2 + 2 * offset, 3 + 2 * offset):
            save(repo.path / "k", k)
            assert k_of(repo) == (k, False)


def zipped_module(path, k):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("zipped.py", f"K = {k}")


def database(path, k):
    sqlite3.connect(path).execute(f"pragma user_version = {k}").connection.close()


def tokenizer(path, k):
    words = {"type": "WordLevel", "vocab": {str(word): word for word in range(k)}, "unk_token": "0"}
    path.write_text(json.dumps({"model": words}))


def linked_folder(path, k):
    (folder := path.with_name(f"v{k}")).mkdir()
    (folder / "k").write_text(str(k))
    path.unlink(missing_ok=True)
    path.symlink_to(folder.name)


@pytest.mark.parametrize(
    ("top", "save"),
    [
        ("import sys; sys.path.append('k'); from zipped import K", zipped_module),
        (
            "import bz2; K = int(bz2.open('k').read())",
            lambda path, k: path.write_bytes(bz2.compress(b"%d" % k)),
        ),
        ("import sqlite3; (K,) = sqlite3.connect('k').execute('pragma user_version').fetchone()", database),
        ("K = int((pathlib.Path('k').resolve() / 'k').read_text())", linked_folder),
        ("K = os.path.getsize('k')", lambda path, k: path.write_text("." * k)),
        (
            "K = int(pathlib.Path('k').stat().st_mtime)",
            lambda path, k: (path.touch(), os.utime(path, (k, k))),
        ),
        (
            "K = torch.UntypedStorage.from_file('k', False, 1)[0]",
            lambda path, k: path.write_bytes(bytes([k])),
        ),
        ("from tokenizers import Tokenizer; K = Tokenizer.from_file('k').get_vocab_size()", tokenizer),
    ],
)
def test_what_is_read_around_the_usual_open(repo, monkeypatch, top, save):
    model(repo, "K", top)
    for k in (2, 3):
        save(repo.path / "k", k)
        assert (k_of(repo), needs_no_worker(repo, monkeypatch)) == ((k, False), True)


def test_a_file_that_is_edited_during_a_run_and_put_back(repo):
    # `posix` is not observed, so this is like an edit by someone else.
    edit = "import posix\nif posix.access('edit', 0): open('k', 'r+').write('3')"
    model(repo, "K", f"{edit}\nK = int(open('k').read())")
    repo.write("k", "2")
    flag = repo.write("edit", "")
    assert k_of(repo) == (3, False)
    repo.write("k", "2")
    flag.unlink()
    assert k_of(repo) == (2, False)


def test_a_file_that_appears_or_goes(repo, monkeypatch):
    model(repo, "len(list(pathlib.Path('parts').iterdir())) + os.path.exists('extra')")
    repo.write("parts/a", "")
    assert (k_of(repo), needs_no_worker(repo, monkeypatch)) == ((1, False), True)
    repo.write("parts/b", "")
    assert k_of(repo) == (2, False)
    repo.write("extra", "")
    assert k_of(repo) == (3, False)
    shutil.rmtree(repo.path / "parts")
    assert repo.check_one().error.type == "FileNotFoundError"


def test_a_new_file_that_shadows_an_import(repo):
    model(repo, "getattr(wave, 'K', 2)", "import wave")
    assert k_of(repo) == (2, False)
    repo.write("wave.py", "K = 3")
    assert k_of(repo) == (3, False)
    repo.write("wave/__init__.py", "K = 4")
    assert k_of(repo) == (4, False)


def test_only_a_variable_that_the_model_reads_matters(repo, monkeypatch):
    model(repo, "int(os.environ.get('TOP_K', 2))")
    assert k_of(repo) == (2, False)
    monkeypatch.setenv("UNRELATED", "1")
    monkeypatch.setenv("PATH", os.environ["PATH"] + os.pathsep + "/nowhere")
    assert needs_no_worker(repo, monkeypatch)
    monkeypatch.setenv("TOP_K", "3")
    repo.engine.__exit__()  # a warm worker has the variables of its start
    assert k_of(repo) == (3, False)

    # A library that goes through all the variables still hits from a hook.
    model(repo, 4, "import tqdm.utils\ntqdm.utils.envwrap('APP_')(lambda: None)")
    assert k_of(repo) == (4, False)
    monkeypatch.setenv("PRE_COMMIT", "1")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "now")
    assert needs_no_worker(repo, monkeypatch)


def test_unrelated_files_and_verdict_settings_need_no_worker(repo, monkeypatch):
    model(repo, 2)
    assert repo.check_one().status == "fail"
    repo.write("README.md", "Hello")
    repo.write("train.py", "import model")
    repo.write("lowercheck.yaml", CONFIG + "allow: aten.topk.default\n")
    assert needs_no_worker(repo, monkeypatch)
    assert repo.report.passed


def test_an_edit_that_changes_no_graph_lowers_nothing_and_moves_the_lines(repo, monkeypatch):
    model(repo, 2)
    before = repo.check_one().leftovers[0]
    model(repo, 2, top="# one\n# two\n# three")
    result = repo.check_one()
    assert (result.cached, result.leftovers[0].line, result.leftovers[0].code) == (
        True,
        before.line + 2,
        before.code,
    )
    assert needs_no_worker(repo, monkeypatch)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Linear(8, 8)", "Linear(8, 8, bias=False)"),
        ("ones(1, 8)", "zeros(1, 8)"),
        ("seed(1)", "seed(2)"),
        ("* 2", "* 3"),
        ("0.50001", "0.50002"),
    ],
)
def test_only_the_edited_model_is_lowered(repo, old, new):
    repo.write(
        "models.py",
        """
        import collections, torch
        def edited():
            torch.manual_seed(1)
            data = [torch.eye(1, 8) * 2, collections.UserDict(input=torch.full((1, 8), 0.50001))]
            return {"model": torch.nn.Linear(8, 8), "args": torch.ones(1, 8), "calibration": data}
        def other():
            return torch.nn.ReLU(), torch.rand(2)
        """,
    )
    repo.check("targets: vulkan\nmodels: {a: {factory: 'models.py:edited'}, b: {factory: 'models.py:other'}}")
    repo.edit("models.py", old, new)
    assert [result.cached for result in repo.check().values()] == [False, True]


def test_an_option_or_emit_lowers_again(repo, tmp_path):
    model(repo, 2)
    repo.check_one()
    assert not repo.check_one(emit=tmp_path).cached
    assert (tmp_path / "m.vulkan.pte").read_bytes()[4:6] == b"ET"
    assert not repo.check_one(CONFIG + "options: {force_fp16: true}").cached


@pytest.mark.parametrize("model_imports", ["", "import knobs"])
def test_an_edit_to_what_a_teams_pass_imports(repo, model_imports):
    model(repo, 2, top=model_imports)
    repo.write("knobs.py", "FAIL = False")
    repo.write("passes.py", "from knobs import FAIL\ndef check(module):\n    assert not FAIL")
    assert repo.check_one(CONFIG + "passes: passes.py:check").error is None
    repo.write("knobs.py", "FAIL = True")
    assert repo.check_one().error.pass_ == "check"


def test_a_library_that_steers_executorch_comes_and_goes(repo, tmp_path):
    steer = (
        "from executorch.backends.vulkan import op_registry\nclear = op_registry.vulkan_supported_ops.clear"
    )
    (tmp_path / "acme.py").write_text(steer)
    path = f"import sys; sys.path.append({str(tmp_path)!r}); "
    for top, leftovers in (("import acme; acme.clear()", 2), ("import acme", 1), ("pass", 1)):
        model(repo, 2, path + top, "x = x.tanh()")
        assert len(repo.check_one().leftovers) == leftovers


def test_weights_in_a_system_folder(repo):
    import torch

    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        model(repo, "K", f"K = torch.load({file.name!r})")
        for k in (2, 3):
            torch.save(k, file.name)
            assert k_of(repo) == (k, False)


def test_the_cache_hides_only_itself_from_git(repo, monkeypatch):
    monkeypatch.setenv("LOWERCHECK_CACHE_DIR", str(repo.path))
    model(repo, 2)
    repo.check_one()
    subprocess.run(["git", "init", "-q"], cwd=repo.path, check=True)
    listed = subprocess.check_output(["git", "status", "--porcelain"], cwd=repo.path, text=True)
    assert listed == "?? lowercheck.yaml\n?? model.py\n"


@pytest.mark.parametrize(
    ("top", "knob", "file"),
    [
        ("os.environ['KNOB'] = '0'", "os.environ['KNOB']", "model.py"),
        ("import knobs", "importlib.import_module('knobs').KNOB", "knobs.py"),
        ("import sys; sys.path.append(OUTSIDE); import sibling", "__import__('sibling').KNOB", "sibling.py"),
    ],
)
def test_what_a_pass_shares_with_the_model(repo, tmp_path, top, knob, file):
    model(repo, 2, top.replace("OUTSIDE", repr(str(tmp_path))))
    for path in (repo.path / "knobs.py", tmp_path / "sibling.py"):
        path.write_text("KNOB = '0'")
    repo.write("passes.py", f"import importlib, os\ndef check(module):\n    assert {knob} == '0'")
    assert repo.check_one(CONFIG + "passes: passes.py:check").error is None
    repo.edit(tmp_path / file if file == "sibling.py" else file, "'0'", "'1'")
    assert repo.check_one().error.pass_ == "check"


def test_a_time_out_or_a_kill_is_not_cached(repo):
    for forward in ("__import__('time').sleep(60)", "os.kill(os.getpid(), 9)"):
        model(repo, 2, forward=forward)
        results = [repo.check_one(CONFIG + "timeout: 2") for _ in range(2)]
        assert [(result.error.type in ("Timeout", "Killed"), result.cached) for result in results] == [
            (True, False)
        ] * 2


def test_no_dependency_names_the_place_of_the_environment(repo):
    model(repo, 2, "pathlib.Path(torch.__file__).resolve()")
    repo.check_one()
    assert f"exists:{sys.prefix}" not in repo.engine.touched
    assert any(key.startswith("file:$") for key in repo.engine.touched)


def test_a_damaged_entry_is_a_miss_and_another_checkout_hits(repo, tmp_path):
    model(repo, 2)
    repo.check_one()
    copy = shutil.copytree(repo.path, tmp_path / "elsewhere")
    assert repo_without_workers(copy)
    (entry,) = repo.path.glob(".lowercheck_cache/facts/*.json")
    entry.write_bytes(entry.read_bytes().replace(b"aten.topk", b"aten.tanh"))
    assert k_of(repo) == (2, False)


def test_another_checkout_with_other_neighbours_misses(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWERCHECK_CACHE_DIR", str(tmp_path / "cache"))
    for k in (2, 3):
        folder = Folder(tmp_path / str(k) / "repo")
        model(folder, "K", "K = int((pathlib.Path(__file__).parents[1] / 'k').read_text())")
        folder.write("../k", str(k))
        (result,) = lowercheck.check(folder.path).results
        assert result.leftovers[0].tensors.endswith(f"[{k}]")
        assert repo_without_workers(folder.path)


def test_folders_above_the_checkout_and_torchs_cache_do_not_tie_an_entry_to_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    folder = Folder(tmp_path / "first.last" / "repo")
    model(folder, 2, "HERE = pathlib.Path(__file__).resolve()")
    lowercheck.check(folder.path)
    assert repo_without_workers(shutil.copytree(folder.path, tmp_path / "elsewhere"))


def test_many_edits_do_not_evict_the_first_version(repo, monkeypatch):
    for k in range(1, 8):
        model(repo, k)
        repo.check_one()
    model(repo, 1)
    assert needs_no_worker(repo, monkeypatch)


def repo_without_workers(folder):
    from lowercheck.run.engine import Engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Engine, "_lower", None)
        return lowercheck.check(folder).results[0].cached


@pytest.mark.slow
def test_an_upgraded_package_and_an_edit_to_an_editable_executorch(repo, tmp_path, monkeypatch):
    installed = Path(importlib.util.find_spec("executorch").submodule_search_locations[0])
    source = tmp_path / "checkout"  # first on the path, as an editable install is
    backend = shutil.copytree(installed / "backends/vulkan", source / "executorch/backends/vulkan")
    for entry in (*installed.iterdir(), *(installed / "backends").iterdir()):
        if not (link := source / entry.relative_to(installed.parent)).exists():
            link.symlink_to(entry)
    monkeypatch.setenv("PYTHONPATH", str(source))
    model(repo, 2)
    assert (k_of(repo), k_of(repo)) == ((2, False), (2, True))
    (source / "helper-2.0.dist-info").mkdir()
    assert k_of(repo) == (2, False)
    partitioner = backend / "partitioner/vulkan_partitioner.py"
    partitioner.write_text(partitioner.read_text().replace("no operator implementation", "not today"))
    assert repo.check_one().leftovers[0].reason == "not today"
