"""A device with executor_runner's flags. For any program, it gives twice the sum of its inputs so far."""

import argparse
import array
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
for name in ("model_path", "method_name", "inputs", "output_file", "flaw"):
    parser.add_argument(f"--{name}")
parser.add_argument("--server_mode", action="store_true")
given, total = parser.parse_args(), None
assert Path(given.model_path).read_bytes()[4:8] == b"ET12"
print("the device is warm", flush=True)
for _ in sys.stdin if given.server_mode else [""]:
    values = array.array("f", Path(given.inputs).read_bytes())
    total = (
        values
        if total is None or given.flaw == "forgets"
        else list(map(sum, zip(total, values, strict=True)))
    )
    result = array.array("f", [value * (3 if given.flaw == "wrong" else 2) for value in total])
    if given.flaw == "hangs":
        time.sleep(600)
    if given.flaw != "silent":
        Path(f"{given.output_file}-0.bin").write_bytes(result[given.flaw == "short" :].tobytes())
    if given.server_mode and given.flaw != "quiet":
        print("SERVER MODE DONE", flush=True)
sys.exit(3 if given.flaw == "exits" else 0)
