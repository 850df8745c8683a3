"""Private names of ExecuTorch's Arm backends. A reproducer may hold copies of these."""

import copy

from executorch.exir.lowered_backend_module import LoweredBackendModule

SERIALISE = "executorch.backends.arm.tosa.backend:TOSABackend._preprocess"
LATE_IMPORTS = ("executorch.backends.arm._passes", "executorch.backends.arm.operators")


def settle_pipeline(spec: object) -> None:
    """Quantising does this, and a partitioner made afterwards writes the result into the program."""
    spec._get_pass_pipeline_config()  # type: ignore[attr-defined]


def tosa_graph(delegate: LoweredBackendModule, spec_class: type) -> bytes:
    """The graph that a backend which builds on TOSA gave to its compiler."""
    from executorch.backends.arm.tosa.backend import TOSABackend

    specs = TOSABackend.filter_tosa_compile_specs(spec_class._from_list(delegate.compile_specs))  # type: ignore[attr-defined]
    return TOSABackend._preprocess(copy.deepcopy(delegate.original_module), specs).processed_bytes
