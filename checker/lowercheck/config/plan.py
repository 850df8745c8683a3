"""The typed plan that a config resolves to: one `Pair` for each model and target.

A reference to code is `FILE.py:NAME`, relative to the config's folder, or `package.module:NAME`.
Every path in a pair is relative to that folder too, so that a pair means the same in any checkout.
"""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from lowercheck.results import Edit, Evidence, Stage

DEFAULT_TIMEOUT = 900.0
UNNAMED = "command"  # the target of a command, until its programs are known


class Dimension(Struct, frozen=True, kw_only=True):
    """A dynamic size. Dimensions with one name are equal."""

    name: str
    min: int
    max: int
    example: int


class Input(Struct, frozen=True, kw_only=True):
    """A random example tensor."""

    shape: tuple[int | Dimension, ...]
    dtype: str = "float32"  # an attribute of torch
    range: tuple[float, float] | None = None  # inclusive; without it, normal floats and integers 0 and 1
    keyword: str | None = None


class Source(Struct, frozen=True, kw_only=True):
    """Where a model comes from. One of `command`, `factory`, `class_` and `file` is set."""

    command: tuple[str, ...] = ()
    factory: str | None = None
    class_: str | None = None  # a module's class, any callable that returns a module, or an EagerModelBase
    file: str | None = None  # a .pt2 file, or a .py file with ModelUnderTest and ModelInputs
    args: tuple[Any, ...] = ()  # for `class_`
    kwargs: dict[str, Any] = {}
    weights: str | None = None
    methods: dict[str, tuple[Input, ...]] = {}  # `inputs:` gives the method "forward"
    samples: str | None = None  # a function that returns or yields the team's own calls


class Export(Struct, frozen=True, kw_only=True):
    """How `torch.export` is called. Targets that agree on it share one export."""

    strict: bool = False
    int32_inputs: bool = False  # feed int64 example inputs as int32
    static_shapes: bool = False  # ignore the model's dynamic shapes
    edits: tuple[Edit, ...] = ()  # only in the trials of `explain`


class Quantize(Struct, frozen=True, kw_only=True):
    """Settings for the backend's own quantiser."""

    weights: Literal["int8", "int4"] = "int8"
    activations: Literal["int8", "int16", "dynamic", "float"] = "int8"
    per_channel: bool = True
    calibration: str | None = None  # a function that returns or yields tuples of arguments


class Edge(Struct, frozen=True, kw_only=True):
    """Changes to the backend's usual `EdgeCompileConfig`. Operators are named as `aten.sort.default`."""

    check_ir_validity: bool | None = None
    skip_dim_order: bool | None = None
    core_aten_exceptions: tuple[str, ...] = ()
    preserve_ops: tuple[str, ...] = ()
    decompose: tuple[str, ...] = ()  # run torch's decompositions of these first


class Tolerance(Struct, frozen=True, kw_only=True):
    """Replacements for the numeric check's own tolerances."""

    relative: float | None = None  # a share of the output's peak
    absolute: float = 0.0
    steps: float | None = None  # quantisation steps


class Partitioner(Struct, frozen=True, kw_only=True):
    """A backend with its options."""

    backend: str
    options: dict[str, Any] = {}


class Pipeline(Struct, frozen=True, kw_only=True):
    """Everything in the config that changes a pair's facts."""

    # The target's own, then those that it chains. A command has its own.
    partitioners: tuple[Partitioner, ...]
    export: Export = field(default_factory=Export)
    quantize: Quantize | None = None
    edge: Edge = field(default_factory=Edge)
    emit: dict[str, bool | int] = {}  # fields of ExecutorchBackendConfig, and the switches for buffers
    passes: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()  # files or modules to import, or functions to call, that register patterns
    numerics: bool = True
    metric: str | None = None  # a function that is given the program, and returns a number
    runner: tuple[str, ...] = ()  # a command that takes executor_runner's flags
    kernels: tuple[str, ...] = ()  # as in the policy: the check runs these operators on torch
    tolerance: Tolerance = field(default_factory=Tolerance)


class Allow(Struct, frozen=True, kw_only=True):
    """Leftovers that may stay. `op` and `module` are glob patterns."""

    op: str = "*"
    module: str = "*"
    count: int | None = None
    reason: str | None = None
    line: int = 0  # in the config; an entry that several pairs share has one line


class KnownFailure(Struct, frozen=True, kw_only=True):
    """One crash to live with or, with the stage "numerics", one fault of the program."""

    reason: str
    stage: Stage | Literal["numerics"]
    pass_: str | None = None
    type: str | None = None
    line: int = 0


class Expect(Struct, frozen=True, kw_only=True):
    """A pass or pattern that must rewrite the graph at least `count` times. `name` is a glob pattern."""

    name: str
    count: int = 1


class Policy(Struct, frozen=True, kw_only=True):
    """Everything in the config that changes a pair's verdict but not its facts."""

    allow: tuple[Allow, ...] = ()
    kernels: tuple[str, ...] = ()  # patterns of operators whose CPU kernels the team links itself
    expect: tuple[Expect, ...] = ()
    known_failures: tuple[KnownFailure, ...] = ()
    max_partitions: int | None = None
    max_pte_bytes: int | None = None
    max_sram_bytes: int | None = None
    max_memory_bytes: int | None = None
    max_cycles: int | None = None
    min_snr: float | None = None
    min_agreement: float | None = None
    min_metric: float | None = None
    require: Evidence = "none"  # the least that passes


class Pair(Struct, frozen=True, kw_only=True):
    """One model on one target."""

    model: str
    target: str
    source: Source
    pipeline: Pipeline
    policy: Policy = field(default_factory=Policy)
    timeout: float = DEFAULT_TIMEOUT  # seconds, for building the model and again for lowering it
    line: int = 0  # of the model's entry in the config
    per_program: "dict[str, Pair]" = {}  # a command's `per_target`

    @property
    def name(self) -> str:
        return f"{self.model}/{self.target}"

    @property
    def file_name(self) -> str:
        return f"{self.model}.{self.target}.pte"


class Plan(Struct, frozen=True, kw_only=True):
    """One config, resolved."""

    path: Path  # absolute
    pairs: tuple[Pair, ...]  # in the config's order
    baseline: Path | None  # absolute; it need not exist
    template: Path | None = None
    python_path: tuple[str, ...] = (".",)  # folders that go first on sys.path
    command: tuple[str, ...] = ()  # that of `lowercheck run`; there is then no file at `path`

    @property
    def root(self) -> Path:
        return self.path.parent

    def registers(self, name: str) -> bool:
        """A command that has not run to its end may have any target."""
        return not {name, f"{name.partition('/')[0]}/{UNNAMED}"}.isdisjoint(pair.name for pair in self.pairs)


def covers(key: str, target: str) -> bool:
    """`xnnpack` also means a command's `xnnpack-encoder`."""
    return f"{target.lower()}-".startswith(f"{key.lower()}-")
