"""Time lowercheck beside the stock script, and print the table of docs/speed.md.

python benchmarks/speed.py [zoo] [pair] [watch] [growth]

It needs Linux, torchvision, transformers and an idle machine. All four parts take about 20 minutes.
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

ZOO = Path(__file__).with_name("zoo")
ROUNDS = 5
JSON = [*LOWERCHECK, "--format", "json"]
BLOCKS = """
import torch
from torch import nn

def blocks(count, width=8):
    block = lambda: nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.GELU())
    return nn.Sequential(*(block() for _ in range(count))), (torch.randn(4, width),)
"""


def row(situation: str, ours: float, other: float, remark: str = "", unit: str = "s") -> None:
    ratio = f"{other / ours:.1f}x" if unit == "s" else f"{ours / other:.2f} of it"
    digits = 2 if ours < 2 else 1 if unit == "s" else 0
    figures = f"{ours:.{digits}f} {unit} | {other:.{min(digits, 1)}f} {unit}"
    print(
        f"| {situation} | {figures} | {ratio} | {remark} |",
        flush=True,
    )


def lowered(run: Measured) -> str:
    results = json.loads(run.output)["results"]
    return f"{sum(not result['cached'] for result in results)} of {len(results)} lowered"


def edit(file: Path, old: str, new: str) -> None:
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def cached(folder: Path) -> float:
    return statistics.median(measure(LOWERCHECK, folder).seconds for _ in range(7))


def zoo(folder: Path) -> None:
    shutil.copytree(ZOO, folder, dirs_exist_ok=True)
    (folder / "plain.yaml").write_text(f"numerics: false\n{(folder / 'lowercheck.yaml').read_text()}")
    stock, colds, plains = measure(STOCK, folder), [], []
    for _ in range(ROUNDS):  # in turn, since a shared machine's speed drifts
        for runs, options in ((plains, ["--config", "plain.yaml"]), (colds, [])):
            shutil.rmtree(folder / ".lowercheck_cache", ignore_errors=True)
            runs.append(measure([*JSON, *options], folder))
    cold, plain = (sorted(runs, key=lambda run: run.seconds)[ROUNDS // 2] for runs in (colds, plains))
    shares = sorted(one.seconds / other.seconds - 1 for one, other in zip(colds, plains, strict=True))
    differences = disagreements(json.loads(cold.output)["results"], json.loads(stock.output)["results"])
    row(
        "The zoo, empty cache", cold.seconds, stock.seconds, "; ".join(differences) or "the same `.pte` bytes"
    )
    share = f"the checks add {statistics.median(shares):.0%}, from {shares[0]:.0%} to {shares[-1]:.0%}"
    row("The same without numeric checks", plain.seconds, stock.seconds, share)
    row("The zoo, nothing changed", cached(folder), stock.seconds)
    (folder / "train.py").write_text("import models\n")
    run = measure(JSON, folder)
    row("The zoo, a new file that no model uses", run.seconds, stock.seconds, lowered(run))
    edit(folder / "models.py", "import torch\n", "import torch\n\n# A comment.\n")
    run = measure(JSON, folder)
    row("The zoo, an edit that changes no graph", run.seconds, stock.seconds, lowered(run))
    edit(
        folder / "models.py", '_vision("resnet18")', '_vision("resnet18")[0], (torch.randn(1, 3, 192, 192),)'
    )
    run = measure(JSON, folder)
    row("The zoo, one model edited", run.seconds, stock.seconds, lowered(run))


def pair(folder: Path) -> None:
    shutil.copy(ZOO / "models.py", folder)
    for model, target in (("mobilenet_v2", "vulkan"), ("resnet18", "tosa-int"), ("distilbert", "tosa-fp")):
        config = f"numerics: false\ntargets: [{target}]\nmodels:\n  m:\n    factory: models.py:{model}\n"
        (folder / "lowercheck.yaml").write_text(config)
        times, peaks = [], []
        for command in (LOWERCHECK, STOCK):
            for figures, options in ((times, {"one_core": True}), (peaks, {"memory": True})):
                shutil.rmtree(folder / ".lowercheck_cache", ignore_errors=True)
                figures.append(measure(command, folder, **options))
        row(f"One pair, one core: {model} on {target}", *(run.seconds for run in times))
        row("Its peak memory", *(run.peak_bytes / 2**20 for run in peaks), unit="MiB")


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
    row(
        "`--watch`, from a save to the verdict",
        statistics.median(times),
        stock.seconds,
        f"then {lowered(measure(JSON, folder))}",
    )


def growth(folder: Path) -> None:
    for count in (10, 100):
        write_models(folder, [f"blocks({count})"], "vulkan, tosa-fp")
        row(
            f"A model of {count} blocks, two targets",
            measure(LOWERCHECK, folder).seconds,
            measure(STOCK, folder).seconds,
        )
    calls = [f"blocks(1, {8 + index})" for index in range(200)]
    write_models(folder, calls[::10], "vulkan")
    stock, remark = 10 * measure(STOCK, folder).seconds, "the stock script's time for 20, times 10"
    write_models(folder, calls, "vulkan")
    row("200 small models, empty cache", measure(LOWERCHECK, folder).seconds, stock, remark)
    row("200 small models, nothing changed", cached(folder), stock, remark)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (zoo, pair, watch, growth)}
    print("| Situation | lowercheck | Stock script | Ratio | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
