"""Runs the installed release's own export scripts on the models in the current folder.

python official.py JOBS.json. Each job leaves NAME.pte, or NAME.error.
"""

import json
import runpy
import sys
from pathlib import Path

import torch


def loaded(file):
    found = runpy.run_path(file)
    return found["ModelUnderTest"].eval(), found["ModelInputs"]


def run_module(module, *arguments):
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")


def arm(name, file, *flags):
    run_module(
        "executorch.backends.arm.scripts.aot_arm_compiler", "-m", file, "-d", "-o", f"{name}.pte", *flags
    )


def xnnpack(name, file, *flags):
    """The script takes only the models in its tables, so this one joins them."""
    from executorch.examples import models, xnnpack

    class Own:
        def __init__(self):
            model, inputs = loaded(file)
            self.get_eager_model, self.get_example_inputs = lambda: model, lambda: inputs

    sys.modules[f"{models.__name__}.own"] = type("Module", (), {"Own": Own, "__spec__": None})
    models.MODEL_NAME_TO_MODEL[name] = ("own", "Own")
    xnnpack.MODEL_NAME_TO_OPTIONS[name] = xnnpack.XNNPACKOptions(xnnpack.QuantType.STATIC_PER_CHANNEL, True)
    run_module("executorch.examples.xnnpack.aot_compiler", "-m", name, *flags)
    (written,) = Path().glob(f"{name}_xnnpack_*.pte")
    written.rename(f"{name}.pte")


def vulkan(name, file, *flags):
    """The wheel has no script for Vulkan but export_llm, whose partitioner this is."""
    from executorch.exir import to_edge_transform_and_lower
    from executorch.extension.llm.export.partitioner_lib import get_vulkan_partitioner

    shapes = ({0: torch.export.Dim("n", min=2, max=8)},) if flags else None
    program = torch.export.export(*loaded(file), dynamic_shapes=shapes)
    partitioner = get_vulkan_partitioner(enable_dynamic_shape=bool(flags))
    edge = to_edge_transform_and_lower(program, partitioner=[partitioner])
    Path(f"{name}.pte").write_bytes(edge.to_executorch().buffer)


if __name__ == "__main__":
    for name, (script, *arguments) in json.loads(Path(sys.argv[1]).read_text()).items():
        try:
            globals()[script](name, *arguments)
        except Exception as error:
            Path(f"{name}.error").write_text(f"{error}\n{error.__cause__}")
