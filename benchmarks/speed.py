"""Time lowercheck beside the stock script, and print the rows of docs/speed.md.

python benchmarks/speed.py [zoo] [pair] [large] [command] [failing] [first] [billion] [many] [watch]

It needs Linux, torchvision, transformers and an idle machine. All parts take about half an hour, and
`billion` needs 20 GiB of memory.
"""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agreement import disagreements
from measuring import LOWERCHECK, STOCK, Measured, measure

HERE = Path(__file__).parent
JSON = [*LOWERCHECK, "--format", "json"]
HOOK = """
repos:
  - repo: local
    hooks:
      - {id: lowercheck, name: lowercheck, entry: lowercheck check, language: system, pass_filenames: false,
         always_run: true}
"""
WRONG_PASS = """
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass

class ReluAsTanh(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        op = ops.edge.aten.tanh.default if op == ops.edge.aten.relu.default else op
        return super().call_operator(op, args, kwargs, meta)
"""
BLOCKS = """
import torch
from torch import nn

def blocks(count, width=8):
    block = lambda: nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.GELU())
    return nn.Sequential(*(block() for _ in range(count))), (torch.randn(4, width),)
"""


def row(situation: str, ours: Measured, other: Measured, remark: str = "") -> None:
    def figures(run: Measured) -> str:
        peak = f", {run.peak_bytes / 2**20:,.0f} MiB" if run.peak_bytes else ""
        return f"{run.seconds:.{2 if run.seconds < 2 else 1}f} s ({run.cpu_seconds:.1f} s of CPU){peak}"

    ratio = f"{other.seconds / ours.seconds:,.2f}x"
    if ours.peak_bytes and other.peak_bytes:
        ratio += f", {ours.peak_bytes / other.peak_bytes:.2f} of the memory"
    print(f"| {situation} | {figures(ours)} | {figures(other)} | {ratio} | {remark} |", flush=True)


def lowered(run: Measured) -> str:
    results = json.loads(run.output)["results"]
    return f"{sum(not result['cached'] for result in results)} of {len(results)} lowered"


def edit(file: Path, old: str, new: str) -> None:
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def cold(command: list[str], folder: Path, **options: bool) -> Measured:
    shutil.rmtree(folder / ".lowercheck_cache", ignore_errors=True)
    return measure(command, folder, **options)


def typical(command: list[str], folder: Path) -> Measured:
    return sorted((measure(command, folder) for _ in range(7)), key=lambda run: run.seconds)[3]


def compare(situation: str, folder: Path, **options: bool) -> Measured:
    """Both from cold. Returns the stock script's run."""
    ours, stock = cold(JSON, folder, **options), measure(STOCK, folder, **options)
    results = json.loads(ours.output)["results"]
    differences = disagreements(results, json.loads(stock.output)["results"])
    checks = {f"{each['numerics']['evidence']}: {each['numerics']['status']}" for each in results}
    row(situation, ours, stock, "; ".join([*(differences or ["the same bytes"]), *sorted(checks)]))
    return stock


def one_pair(folder: Path, models: str, model: str, target: str, more: str = "") -> None:
    shutil.copy(HERE / models / "models.py", folder)
    config = f"targets: [{target}]\nmodels:\n  m:\n    factory: models.py:{model}\n{more}"
    (folder / "lowercheck.yaml").write_text(config)


def zoo(folder: Path) -> None:
    shutil.copytree(HERE / "zoo", folder, dirs_exist_ok=True)
    (folder / "plain.yaml").write_text(f"numerics: false\n{(folder / 'lowercheck.yaml').read_text()}")
    (folder / ".pre-commit-config.yaml").write_text(HOOK)
    for words in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    plain = cold([*JSON, "--config", "plain.yaml"], folder)
    stock = compare("The zoo, empty cache", folder)
    row("The same with `numerics: false`", plain, stock)
    for name, words in {
        "the command": LOWERCHECK,
        "Python": [sys.executable, "-c", "import lowercheck; lowercheck.check()"],
        "pre-commit": [sys.executable, "-m", "pre_commit", "run"],
    }.items():
        row(f"The zoo, nothing changed, from {name}", typical(words, folder), stock)
    for situation, old, new in (
        ("an edit that changes no graph", "import torch\n", "import torch\n\n# A comment.\n"),
        ("one model edited", '_vision("resnet18")', '_vision("resnet18")[0], (torch.randn(1, 3, 192, 192),)'),
    ):
        edit(folder / "models.py", old, new)
        run = measure(JSON, folder)
        row(f"The zoo, {situation}", run, stock, lowered(run))


def pair(folder: Path) -> None:
    for models, model, target in (
        ("large", "llama_135m", "xnnpack"),
        ("zoo", "mobilenet_v2", "vulkan"),
        ("zoo", "resnet18", "tosa-int"),
        ("zoo", "distilbert", "tosa-fp"),
    ):
        one_pair(folder, models, model, target)
        compare(f"One core: {model} on {target}", folder, one_core=True, memory=True)


def large(folder: Path) -> None:
    shutil.copytree(HERE / "large", folder, dirs_exist_ok=True)
    compare("Models of shipping size, empty cache", folder)


def billion(folder: Path) -> None:
    one_pair(folder, "large", "llama_1b", "xnnpack")
    compare("llama_1b on xnnpack", folder, memory=True)


def command(folder: Path) -> None:
    """The stock script is the team's export script."""
    one_pair(folder, "zoo", "mobilenet_v2", "xnnpack, tosa-int")
    shutil.copy(HERE / "stock.py", folder / "export.py")
    (folder / "lowercheck.yaml").rename(folder / "export.yaml")
    script = [sys.executable, "export.py", "export.yaml"]
    alone, run = measure(script, folder), [*LOWERCHECK, "run", "--format", "json", "--", *script]
    row("`lowercheck run`, empty cache", measure(run, folder), alone)
    again = typical(run, folder)
    row("`lowercheck run`, nothing changed", again, alone, lowered(again))


def failing(folder: Path) -> None:
    """Each is beside another run of lowercheck."""
    (folder / "wrong.py").write_text(WRONG_PASS)
    one_pair(folder, "zoo", "resnet18", "xnnpack")
    right = cold(JSON, folder)
    one_pair(folder, "zoo", "resnet18", "xnnpack", "    passes: ['wrong.py:ReluAsTanh']\n")
    wrong = cold(JSON, folder)
    blamed = [fault["pass"] for fault in json.loads(wrong.output)["results"][0]["numerics"]["faults"]]
    row("A wrong pass, beside none", wrong, right, f"it names {blamed}")
    one_pair(folder, "large", "minilm", "tosa-fp")
    check = cold(JSON, folder)
    explained = measure([*LOWERCHECK, "explain", "m"], folder)
    trials = (folder / "stderr").read_text().count(": trying ")
    row("`explain`, beside the check before it", explained, check, f"{trials} trials")


def first(folder: Path) -> None:
    """Four of the zoo's pairs fail."""
    shutil.copytree(HERE / "zoo", folder, dirs_exist_ok=True)
    began = time.perf_counter()
    with subprocess.Popen(LOWERCHECK, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        told = [time.perf_counter() - began for line in run.stderr if b"it fails: " in line]
    times = (Measured(seconds, 0, 0, b"") for seconds in (told[0], time.perf_counter() - began))
    row("The zoo's first finding, beside its whole report", *times)


def many(folder: Path) -> None:
    runs = []
    for count in (10, 1):
        write_models(folder, [f"blocks(3, {4096 + index})" for index in range(count)], "xnnpack")
        runs.append(cold([*JSON, "--jobs", "1"], folder, memory=True))
    row("Ten models of 200 MB with `--jobs 1`, beside one", *runs)


def write_models(folder: Path, calls: list[str], targets: str) -> None:
    factories = "".join(f"\ndef m{index}(): return {call}\n" for index, call in enumerate(calls))
    (folder / "models.py").write_text(BLOCKS + factories)
    entries = "".join(f"  m{index}:\n    factory: models.py:m{index}\n" for index in range(len(calls)))
    (folder / "lowercheck.yaml").write_text(f"targets: [{targets}]\nmodels:\n{entries}")


def watch(folder: Path) -> None:
    write_models(folder, ["blocks(2, 8)"], "vulkan")
    stock, times = measure(STOCK, folder), []
    with subprocess.Popen(
        [*LOWERCHECK, "--watch"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as run:
        assert run.stderr
        verdicts = (line for line in run.stderr if line.startswith(b"Watching"))
        next(verdicts)
        for width in range(8, 13):
            time.sleep(2)
            began = time.perf_counter()
            edit(folder / "models.py", f"blocks(2, {width})", f"blocks(2, {width + 1})")
            next(verdicts)
            times.append(time.perf_counter() - began)
        run.send_signal(signal.SIGINT)
    row("`--watch`, from a save to the verdict", Measured(statistics.median(times), 0, 0, b""), stock)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (zoo, pair, large, command, failing, first, billion, many, watch)
    }
    print("| Situation | lowercheck | Beside it | Ratio | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
