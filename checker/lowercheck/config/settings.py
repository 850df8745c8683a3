"""The settings that any layer may hold: the top level, a variant, a model, or a model's `per_target`."""

from typing import get_args

from lowercheck.backends import BACKENDS
from lowercheck.config import forms, values
from lowercheck.config.forms import BOOLEAN, Entries, Form
from lowercheck.config.plan import Allow, Expect, KnownFailure
from lowercheck.config.yaml_file import Node
from lowercheck.results import Evidence, Stage


def _allow(entry: Entries, node: Node) -> Allow:
    if "op" not in entry and "module" not in entry:
        raise node.error("an entry of allow needs 'op' or 'module'; to allow everything, write op: \"*\"")
    return Allow(**entry, line=node.line)


def _known_failure(entry: Entries, node: Node) -> KnownFailure:
    if entry["stage"] != "numerics" and "type" not in entry:
        raise node.error(
            "known_failure needs 'type', the exception's class, so that it excuses only one crash"
        )
    return KnownFailure(
        reason=entry["reason"],
        stage=entry["stage"],
        pass_=entry.get("pass"),
        type=entry.get("type"),
        line=node.line,
    )


def _share(share: float, node: Node) -> float:
    if share > 1:
        raise node.error(f"min_agreement takes a share from 0 to 1; for {share:g}%, write {share / 100:g}")
    return share


_SHARE = forms.converted(forms.number(0), _share)
_METRIC = forms.record({"function": values.REFERENCE, "min": forms.number()}, required=("function",))
_ONE_PATTERN = forms.text("one name or pattern (give each its own entry)", r"[^,]+")
_ALLOW = forms.short_or_long(
    forms.converted(values.PATTERN, lambda op, node: Allow(op=op, line=node.line)),
    forms.converted(
        forms.record(
            {
                "op": _ONE_PATTERN,
                "module": _ONE_PATTERN,
                "count": forms.integer(1),
                "reason": forms.text(),
            }
        ),
        _allow,
    ),
)
_EXPECT = forms.short_or_long(
    forms.converted(values.PATTERN, lambda name, _: Expect(name=name)),
    forms.converted(
        forms.record({"name": _ONE_PATTERN, "count": forms.integer(1)}, required=("name",)),
        lambda entry, _: Expect(**entry),
    ),
)
_KNOWN_FAILURE = forms.converted(
    forms.record(
        {
            "reason": forms.text(),
            "stage": forms.choice([*get_args(Stage)], {"quantise": "quantize"}),
            "pass": forms.optional(forms.text("a pass's name")),
            "type": forms.text("an exception's class, or a fault's kind"),
        },
        required=("reason", "stage"),
    ),
    _known_failure,
)
_QUANTIZE_SWITCH = forms.boolean("true, false or a mapping such as {weights: int8}")
_QUANTIZE = forms.record(
    {
        "weights": forms.choice(["int8", "int4"]),
        "activations": forms.choice(["int8", "int16", "dynamic", "float"]),
        "per_channel": BOOLEAN,
        "calibration": forms.optional(values.REFERENCE),
    }
)
_EDGE = forms.record(
    dict.fromkeys(("check_ir_validity", "skip_dim_order"), BOOLEAN)
    | dict.fromkeys(("core_aten_exceptions", "preserve_ops", "decompose"), forms.many(values.OPERATOR))
)
_EMIT_SWITCHES = (
    "do_quant_fusion_and_const_prop",
    "emit_mutable_buffer_names",
    "emit_stacktrace",
    "enable_non_cpu_memory_planning",
    "external_constants",
    "external_mutable_weights",
    "extract_delegate_segments",
    "initialize_mutable_buffers",
    "remove_view_copy",
    "run_reinplace_pass",
    "share_mutable_buffers",
)
_EMIT_ALIGNMENTS = ("constant_tensor_alignment", "delegate_alignment", "segment_alignment")
_EMIT = forms.record(
    dict.fromkeys(_EMIT_SWITCHES, BOOLEAN) | dict.fromkeys(_EMIT_ALIGNMENTS, forms.integer(1))
)
_EXPORT = forms.record(dict.fromkeys(("strict", "int32_inputs", "static_shapes"), BOOLEAN))
_TOLERANCE = forms.record(dict.fromkeys(("relative", "absolute", "steps"), forms.number(0)))
ALL_OPTIONS = {name: form for backend in BACKENDS.values() for name, form in backend.options.items()}

SETTINGS: dict[str, Form] = {
    "allow": forms.many(_ALLOW).described("Operators that may stay on the CPU."),
    "kernels": forms.many(values.PATTERN).described("Operators whose CPU kernels you link yourself."),
    "expect": forms.many(_EXPECT).described("Passes and patterns that must rewrite the graph."),
    "known_failure": forms.many(_KNOWN_FAILURE).described("A crash or a fault to live with."),
    "max_partitions": forms.optional(forms.integer()).described("The most delegate partitions."),
    "max_size": forms.optional(values.BYTES).described("The largest .pte file."),
    "max_sram": forms.optional(values.BYTES).described("The most SRAM, by Vela's estimate."),
    "max_memory": forms.optional(values.BYTES).described("The most memory that the program may plan."),
    "max_cycles": forms.optional(forms.integer(1)).described("The most cycles, by Vela's estimate."),
    "min_snr": forms.optional(forms.number()).described("The least signal to noise, in dB."),
    "min_agreement": forms.optional(_SHARE).described("The least share with the float model's top class."),
    "metric": forms.optional(_METRIC).described("Your own measure of the program, where more is better."),
    "require": forms.choice(get_args(Evidence)).described("The least evidence that passes."),
    "timeout": values.SECONDS.described("The time to build a model, and again to lower it."),
    "passes": forms.many(values.REFERENCE).described(
        "Your passes, run on the edge graph before partitioning."
    ),
    "setup": forms.many(values.IMPORTABLE).described("Code to import or call first, to register patterns."),
    "export": _EXPORT.described("How torch.export is called."),
    "edge": _EDGE.described("Changes to the backend's usual EdgeCompileConfig."),
    "emit": _EMIT.described("Fields of ExecutorchBackendConfig."),
    "numerics": BOOLEAN.described("Whether to compare the lowered program's outputs with the model's."),
    "runner": forms.optional(values.RUNNER).described("A command that takes executor_runner's flags."),
    "tolerance": _TOLERANCE.described("Replacements for the numeric check's tolerances."),
    "quantize": forms.short_or_long(_QUANTIZE_SWITCH, _QUANTIZE).described("Whether and how to quantise."),
    "options": forms.record(ALL_OPTIONS, kind="backend option").described("The backend's own options."),
}
