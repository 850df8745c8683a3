"""What a backend's `spec.py` declares."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from lowercheck.backends.remedy import Remedy
from lowercheck.config.forms import Form, converted
from lowercheck.config.plan import Partitioner, Quantize

Options = dict[str, Any]
Meta = Mapping[str, Any]


def as_list(form: Form) -> Form:
    """Options hold lists where the forms give tuples."""
    return converted(form, lambda values, _: list(values))


class Target(NamedTuple):
    partitioner: Partitioner
    quantized: bool = False
    is_reserved: bool = True  # otherwise a config may use its name for a variant of something else
    is_default: bool = False  # `lowercheck init` chooses it


class Tools(NamedTuple):
    """Packages that a backend needs besides ExecuTorch."""

    extra: str  # ExecuTorch's extra that installs them
    modules: tuple[str, ...]
    extra_python: tuple[int, int]  # the newest that has the releases which that extra pins
    packages: tuple[str, ...]  # to install on a later Python, at their own newest releases
    newest_python: tuple[int, int]  # that those are published for
    system_packages: tuple[str, ...] = ()  # Debian's and Ubuntu's, with which its programs run on the host


class Backend(NamedTuple):
    backend_id: str | None  # of its delegates
    targets: Mapping[str, Target]
    # For each type of weights, the activations that go with it; the first is the default.
    # Empty where the quantiser takes no settings from the config.
    schemes: Mapping[str, tuple[str, ...]]
    per_tensor: bool = True  # it takes `per_channel: false`
    # Whether these options take only quantised models (True), only float ones (False), or both.
    needs_quantization: Callable[[Options], bool | None] = lambda options: None
    # An option's name means one thing in all backends, so one `options:` can serve several targets.
    options: Mapping[str, Form] = MappingProxyType({})
    # Defaults that depend on the target's own options and its quantisation, and those for dynamic sizes.
    implied_options: Callable[[Options, Quantize | None], Options] = lambda options, quantize: {}
    dynamic_options: Mapping[str, Any] = MappingProxyType({})
    hardware_option: str | None = None  # the one that tells its targets apart
    file_options: tuple[str, ...] = ()  # their values name files that the backend reads
    code_options: tuple[str, ...] = ()  # their values name the team's code; `lower.recipe` gets the object
    public_options: Callable[[Options], Options] = dict  # those that a reproducer may show to others
    remedies: tuple[Remedy, ...] = ()  # tried before the general ones
    last_remedies: tuple[Remedy, ...] = ()  # and after them
    # From a node's `meta`: where its passes have placed the tensor, and whether they folded quantisation in.
    layout: Callable[[Meta], object] | None = None
    is_folded: Callable[[Meta], bool] | None = None
    shape_only_prefix: str | None = None  # of its operators that give uninitialised tensors on the CPU
    pace: float = 15e9  # roughly the multiplications a second of what runs its programs; it orders jobs
    has_estimates: bool = False  # of memory and cycles, from its compiler
    tools: Tools | None = None
    distributions: tuple[str, ...] = ()  # results state their versions, and a rebuild of one is a cache miss
    libraries: tuple[str, ...] = ()  # by import name; the cache trusts them as it does ExecuTorch
    native_variables: tuple[str, ...] = ()  # prefixes of those that its native code reads
    hooked_module: str | None = None  # once this is imported, the observer installs the folder's `hooks.py`
