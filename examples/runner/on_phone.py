#!/usr/bin/env python3
"""A `runner` that passes lowercheck's calls to executor_runner on an Android device. It has not met a phone.

Push a build of executor_runner that logs to /data/local/tmp first. ANDROID_SERIAL chooses the device.
"""

import argparse
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

REMOTE_RUNNER = "/data/local/tmp/executor_runner"
FOLDER = f"/data/local/tmp/lowercheck-{uuid.uuid4().hex}"
DONE = "SERVER MODE DONE"


def adb(*words: str) -> None:
    subprocess.run(["adb", *words], stdin=subprocess.DEVNULL, check=True)


def remote(paths: str) -> str:
    return ",".join(f"{FOLDER}/{Path(path).name}" for path in paths.split(","))


def push(paths: str | None) -> None:
    if paths:
        adb("push", *paths.split(","), FOLDER)


def main() -> int:
    parser = argparse.ArgumentParser()
    for name in ("model_path", "data_path", "inputs", "output_file", "method_name"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--server_mode", action="store_true")
    given = parser.parse_args()
    output = Path(given.output_file)
    command = [
        REMOTE_RUNNER,
        "--method_name",
        given.method_name,
        "--output_file",
        f"{FOLDER}/out/{output.name}",
    ]
    for name in ("model_path", "data_path", "inputs"):
        if paths := getattr(given, name):
            command += [f"--{name}", remote(paths)]
    push(given.model_path)
    push(given.data_path)
    if not given.server_mode:
        push(given.inputs)
        status = subprocess.run(["adb", "shell", shlex.join(command)], check=False).returncode
        adb("pull", f"{FOLDER}/out/.", str(output.parent))
        return status
    line = f"{shlex.join(command)} --server_mode 2>&1"
    with subprocess.Popen(
        ["adb", "shell", line], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as device:
        for _ in sys.stdin:
            push(given.inputs)
            print(file=device.stdin, flush=True)
            for logged in device.stdout:
                if DONE in logged:
                    break
                print(logged, end="", flush=True)
            else:
                return device.wait() or 1
            adb("pull", f"{FOLDER}/out/.", str(output.parent))
            print(DONE, flush=True)  # only now are the outputs here
    return device.returncode


if __name__ == "__main__":
    adb("shell", f"mkdir -p {FOLDER}/out")
    try:
        sys.exit(main())
    finally:
        adb("shell", f"rm -r {FOLDER}")
