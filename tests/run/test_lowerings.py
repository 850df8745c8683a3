"""A model that misbehaves costs only its own pair."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

MODELS = """
import ctypes, os, subprocess, sys, time, torch
def good():
    return torch.nn.ReLU(), torch.ones(2)
def bad():
    {statement}
    return good()
"""
CONFIG = """
targets: vulkan
models:
  bad: {factory: 'models.py:bad', timeout: 15}
  good: {factory: 'models.py:good'}
"""


def run(repo, statement):
    repo.write("models.py", MODELS.format(statement=statement))
    bad, good = repo.check(CONFIG).values()
    assert good.status == "pass"
    return bad


@pytest.mark.parametrize(
    ("statement", "kind", "line"),
    [
        ("raise ValueError('no') from KeyError('the real one')", "KeyError", 5),
        ("sys.exit(0)", "SystemExit", 5),
        ("raise KeyboardInterrupt", "KeyboardInterrupt", 5),
        ("ctypes.string_at(0)", "SIGSEGV", 5),
        ("time.sleep(600)", "Timeout", 5),
        ("input()", "EOFError", 5),
        ("bytearray(2**60)", "MemoryError", 5),
        ("os._exit(0)", "Exit", None),
        ("os.kill(os.getpid(), 9)", "Killed", None),
        ("os.fork() or time.sleep(600); os._exit(3)", "Exit", None),
    ],
)
def test_a_model_that_fails(repo, statement, kind, line):
    result = run(repo, statement)
    assert (result.status, result.error.stage, result.error.type) == ("error", "load", kind)
    assert (result.error.file, result.error.line) == (("models.py", line) if line else ("lowercheck.yaml", 3))
    assert Path(result.error.log).is_file()


@pytest.mark.parametrize(
    "statement",
    [
        "[os.write(1, b'x' * 2**20) for _ in range(200)]",
        "os.chdir('/')",
        "sys.stdout.close(); sys.stderr.close()",
        "torch.set_num_threads(4); torch.rand(512, 512) @ torch.rand(512, 512)",
        "sys.argv[1:] and sys.exit('the worker has arguments that argparse would refuse')",
    ],
)
def test_a_model_that_is_only_rude(repo, statement):
    assert run(repo, statement).status == "pass"


def test_a_child_that_the_model_leaves_is_ended(repo):
    daemon = "subprocess.run('sleep 600 & echo $! > pid', shell=True, start_new_session=True)"
    assert run(repo, daemon).status == "pass"
    pid = int((repo.path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_root_worker_is_replaced_when_it_is_killed(repo):
    repo.write("models.py", MODELS.format(statement="os.kill(os.getppid(), 9)"))
    repo.check(CONFIG, models=["bad"])
    assert repo.check_one(models=["good"]).status == "pass"


def test_a_worker_that_is_killed_in_the_numeric_check_is_no_pass(repo, function):
    for death in ("os.kill(os.getpid(), 15)", "bytearray(2**60)"):
        repo.write(
            "die.py",
            f"""
            import os
            from lowercheck.worker.verify.running import ProgramCheck
            ProgramCheck.run = lambda self: {death}
            """,
        )
        result = function("x.tanh()", "targets: vulkan\nsetup: die.py")
        assert (result.status, repo.check_one().cached) == ("error", False)
        assert (result.numerics.status, result.numerics.faults) == ("failed", [])


@pytest.mark.parametrize(
    ("death", "kind", "cached"),
    [("os.abort()", "abort", True), ("os._exit(0)", "abort", False), ("time.sleep(600)", "timeout", False)],
)
def test_a_worker_that_dies_in_the_numeric_check_fails_it(repo, function, death, kind, cached):
    repo.write(
        "die.py",
        f"""
        import os, time
        from lowercheck.results import Fault, Numerics
        from lowercheck.worker.verify.check import NumericCheck
        def finish(self, *arguments):
            step = Fault(kind="unfinished", status="failed", title="", call="call 2")
            arguments[1](Numerics(faults=[step]))
            os.write(2, b"F 00:00:01.5 executorch:op.cpp:7] assert failed: too long\\n")
            {death}
        NumericCheck.finish = finish
        """,
    )
    numerics = function("x.tanh()", "targets: vulkan\nsetup: die.py\ntimeout: 8").numerics
    (fault,) = numerics.faults
    assert (numerics.status, fault.kind, fault.call, fault.file) == (
        "failed",
        kind,
        "call 2",
        "lowercheck.yaml",
    )
    assert numerics.reason.endswith(". op.cpp:7] assert failed: too long")
    assert any(repo.path.glob(".lowercheck_cache/pairs/*.json")) == cached


def test_an_allocation_that_fails_in_the_numeric_check_is_no_pass(repo, function):
    repo.write(
        "greedy.py",
        "import torch, tosa_reference_model as model\nmodel.run = lambda *a, **k: torch.empty(2**58)",
    )
    result = function("x.tanh()", "targets: tosa-fp\nsetup: greedy.py")
    assert (result.status, result.error.type) == ("error", "Killed")


def test_a_module_named_tosa_does_not_cost_the_numeric_check(repo, function):
    repo.write("tosa.py", "SPEC = 'TOSA-1.0+FP'")
    assert function("x * len(__import__('tosa').SPEC)", "targets: tosa-fp").numerics.status == "match"


def test_a_pair_that_crashes_leaves_no_earlier_program_to_ship(function, tmp_path):
    for expression, files in (("x.tanh()", ["m.vulkan.pte"]), ("x.missing()", [])):
        function(expression, emit=tmp_path)
        assert [file.name for file in tmp_path.iterdir()] == files


def test_a_failure_on_a_full_disk_is_not_cached(repo, function, monkeypatch):
    repo.write("passes.py", "def tool(module):\n    raise RuntimeError('Unable to generate binary')")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
        assert function("x.tanh()", "targets: vulkan\npasses: passes.py:tool").status == "error"
    assert [repo.check_one().cached for _ in range(2)] == [False, True]


def test_a_thread_that_the_model_starts_serves_every_lowering(repo):
    repo.write(
        "models.py",
        """
        import concurrent.futures, torch
        pool = concurrent.futures.ThreadPoolExecutor(1)
        def build():
            return torch.nn.ReLU(), pool.submit(torch.ones, 2).result()
        def ask(module):
            pool.submit(int).result()
        """,
    )
    results = repo.check(
        "targets: [vulkan, tosa-fp]\npasses: models.py:ask\ntimeout: 30\n"
        "models: {m: {factory: 'models.py:build'}}"
    )
    assert [result.status for result in results.values()] == ["pass", "pass"]


def test_ended_workers_do_not_pile_up(repo):
    for number in range(3):
        run(repo, f"raise ValueError({number})")
    tree = psutil.Process().children(recursive=True)
    assert (
        sum(process.status() == psutil.STATUS_ZOMBIE for process in tree if process.ppid() != os.getpid())
        <= 3
    )


def test_model_code_sees_no_token(repo, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    repo.engine.__exit__()
    assert run(repo, "assert 'secret' not in os.environ.values()").status == "pass"


def test_a_cache_that_cannot_be_written_costs_a_note_and_not_the_verdict(repo, monkeypatch):
    monkeypatch.setenv("LOWERCHECK_CACHE_DIR", os.devnull + "/cache")
    assert run(repo, "raise ValueError").error.log is None
    assert "The cache and logs were not saved" in repo.report.notes[0]


def test_a_child_is_ended_although_its_model_and_the_root_both_died(repo):
    statement = "os.system('sleep 600 & echo $! > pid'); os.kill(os.getppid(), 9); os._exit(1)"
    repo.write("models.py", MODELS.format(statement=statement))
    repo.check(CONFIG, models=["bad"])
    child = psutil.Process(int((repo.path / "pid").read_text()))
    repo.engine.__exit__()
    psutil.wait_procs([child], timeout=2)
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
