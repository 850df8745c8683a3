"""A command from one run to the next: the cache, the baseline, the base and `explain`."""

import json
import subprocess
import textwrap

import pytest

from lowercheck.explain.explanation import Explainer
from lowercheck.explain.terminal import render
from lowercheck.isolation import system_calls
from lowercheck.policy.baseline import Baseline
from lowercheck.policy.baseline_writing import write_baseline
from lowercheck.policy.recording import updated
from lowercheck.report.document import render_json


def cached(team):
    return all(one.cached for one in team.check().values())


@pytest.mark.parametrize(
    "code",
    [
        "save('model.pte'); print(os.path.getsize('model.pte'), os.listdir())",
        "os.path.exists('model.pte') and os.remove('model.pte'); save()",
        "import shutil; shutil.rmtree('out', ignore_errors=True); os.makedirs('out'); save('out/model.pte')",
        "save('draft'); os.replace('draft', 'model.pte'); open('runs.txt', 'a').write('ran')",
        "torch.export.save(exported(), 'a.pt2'); save(edge=to_edge(torch.export.load('a.pt2')))",
    ],
)
def test_its_own_files_do_not_spoil_the_entry(team, code):
    team.write("model.pte", "an earlier program")
    team.run(code)
    assert cached(team)


def test_what_the_entry_rests_on(team):
    team.write("width.txt", "4")
    team.run("save(edge=lowered(torch.nn.Linear(8, int(open('width.txt').read()))))")
    (team.path / "model.pte").unlink()
    assert cached(team)
    team.write("model.pte", "another program")
    assert not cached(team)
    team.write("width.txt", "5")
    assert [cached(team), cached(team)] == [False, True]


def test_a_file_that_it_reads_before_it_writes_it_counts(team):
    team.write("n.txt", "2")
    team.run("n = int(open('n.txt').read()); open('n.txt', 'w').write(str(n + 1)); save()")
    assert not cached(team)


def test_the_baseline_and_saved_results_follow_a_program(team):
    assert team.run("save()", allow="")["m/portable"].status == "fail"
    write_baseline(team.plan.baseline, updated(Baseline(), team.plan, team.report.results)[0])
    assert team.check()["m/portable"].status == "pass"
    base = team.write("base.json", render_json(team.report))
    results = team.run("save('new.pte', lowered(torch.nn.Identity())); save()", allow="", base=str(base))
    assert ([one.status for one in results.values()], len(results)) == (["pass", "pass"], 2)
    assert [(one.target, one.kind) for one in team.report.comparison.changes] == [("portable-new", "added")]


def test_explain_suggests_changes_to_the_script(team):
    code = """
    class Counts(Net):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(4, 8))

        def forward(self, x):
            return self.total.add_(x) * 2
    save(edge=lowered(Counts()))
    """
    team.run(code)
    explainer = Explainer(team.engine, team.plan, team.plan.pairs)
    explainer.find_fixes(1)
    text = render(explainer.explanations, config="lowercheck.yaml", color=False, all_passes=False)
    assert "in the script: add InitializedMutableBufferPass" in text


def test_run_against_a_commit_whose_script_had_another_partitioner(team, tmp_path):
    """The real command line. The base writes to the same absolute path as the head."""
    folder, shipped = type(team)(tmp_path.resolve() / "repo"), tmp_path / "shipped" / "model.pte"
    ending = """
        import shutil, subprocess
        shutil.rmtree(folder := os.path.dirname(sys.argv[1]), ignore_errors=True)
        os.makedirs(folder)
        save(sys.argv[1], lowered(partitioner=xnnpack()))
        shutil.copy(sys.argv[1], os.environ["XDG_RUNTIME_DIR"])
        open("notes.txt", "a").write("ran")
        subprocess.run(["sh", "-c", f"echo ran >> '{folder}.txt'"])
    """
    script = folder.write("export.py", team.prelude + textwrap.dedent(ending))
    for words in ("init", "add .", "-c user.name=a -c user.email=a@example.invalid commit -m first"):
        subprocess.run(["git", *words.split()], cwd=folder.path, check=True, capture_output=True)
    folder.edit("export.py", "partitioner=xnnpack()", "partitioner=[]")
    (kept := tmp_path / "writable at the base").mkdir()
    words = ("run", "--base", "HEAD", "--format", "json", "--", "python", script, shipped)
    done = folder.command(*words, env={"XDG_RUNTIME_DIR": str(kept)})
    report = json.loads(done.stdout)
    (result,), (change,) = report["results"], report["comparison"]["changes"]
    assert (done.returncode, result["model"], result["target"]) == (1, "export", "portable")
    assert (change["kind"], change["trend"], change["base_status"]) == ("changed", "worse", "pass")
    assert "aten.addmm.default" in [one["op"] for one in change["new_leftovers"]]
    assert (shipped.stat().st_size, (folder.path / "notes.txt").read_text()) == (result["pte_bytes"], "ran")
    assert (kept / "model.pte").read_bytes() == shipped.read_bytes()
    assert (tmp_path / "shipped.txt").read_text() == "ran\n" or not system_calls._is_supported()
