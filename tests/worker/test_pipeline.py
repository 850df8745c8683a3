"""The small models in tests/cases, against what a plain ExecuTorch script made of them."""

import json
from pathlib import Path

import msgspec
import pytest
from benchmarks.agreement import disagreements

from lowercheck.results import NO_REASON

pytestmark = pytest.mark.every_release
CASES = Path(__file__).parents[1] / "cases"


def rewrite(result, name):
    (found,) = [rewrite for rewrite in result.rewrites if rewrite.name == name]
    return found


def line_of(text):
    return next(n for n, line in enumerate((CASES / "models.py").read_text().splitlines(), 1) if text in line)


def test_leftovers_partitions_and_crashes_agree_with_the_stock_script(cases, release):
    stock = json.loads((CASES / f"stock-{release}.json").read_text())["results"]
    # Calibration sums differ between CPUs, so bytes are compared in test_shortcuts, on one machine.
    assert disagreements(msgspec.to_builtins(list(cases.values())), stock, hashes=False) == []


def test_only_the_known_bugs_raise_an_alarm(cases, release):
    alarms = {
        name for name, result in cases.items() if result.refused or result.numerics.status == "mismatch"
    }
    lost_clamp = {"relu6_skip_concat/tosa-int", "relu6_skip_concat/ethos-u55"}
    assert alarms == ({"rotary_table_lookup/vulkan"} if release == "1.4.1" else lost_clamp)
    assert {cases[name].status for name in alarms} == {"fail"}


def test_every_program_that_lowered_had_its_numbers_run(cases):
    assert [name for name, one in cases.items() if not one.error and one.numerics.status == "skipped"] == []


def test_the_lost_clamp_is_placed(cases, release):
    numerics = cases["relu6_skip_concat/tosa-int"].numerics
    if release == "1.4.1":
        assert numerics.status == "match"
    else:
        assert (numerics.output, numerics.span[0]) == ("output 0", "FoldAndAnnotateQParamsPass")
        assert numerics.error == pytest.approx(1.24, abs=0.01)


def test_a_random_output_proves_nothing(cases):
    numerics = cases["noisy_latent/vulkan"].numerics
    assert (numerics.status, numerics.evidence, numerics.reason) == ("partial", "none", "output 0 is random")


def test_a_pattern_is_credited_by_its_name_and_not_to_the_pass_around_it(cases):
    result = cases["select_as_symint/vulkan"]
    pattern = rewrite(result, "select_as_symint")
    assert (pattern.kind, pattern.inside) == ("pattern", "FusePatternsPass")
    assert pattern.removed == {"aten._local_scalar_dense.default": 1, "aten.select_copy.int": 1}
    assert pattern.added == {"et_vk.select_as_symint.default": 1}
    assert "FusePatternsPass" not in [rewrite.name for rewrite in result.rewrites]


def test_select_is_decomposed(cases):
    found = rewrite(cases["select_and_scalars/tosa-fp"], "DecomposeSelectPass")
    assert found.removed == {"aten.select_copy.int": 1}
    assert found.added == {"aten.slice_copy.Tensor": 1, "aten.squeeze_copy.dims": 1}


def test_scalars_become_constants_with_no_operator_changed(cases):
    found = rewrite(cases["select_and_scalars/tosa-int"], "ScalarsToAttributePass")
    assert (found.stage, found.removed, found.added) == ("quantize", {}, {})
    assert found.changed["constants added"] == 2


def test_a_pass_that_only_claims_a_change_is_no_rewrite(cases):
    result = cases["two_convolutions/example"]
    assert rewrite(result, "PermuteMemoryFormatsPass").added == {
        "dim_order_ops._to_dim_order_copy.default": 8
    }
    assert [run.changed for run in result.passes if run.name == "MergeToDimPass"] == [False]
    assert [finding.kind for finding in result.findings] == ["layout-copies"]


def test_every_stage_is_recorded(cases):
    result = cases["plain_conv_classifier/tosa-int"]
    assert {run.stage for run in result.passes} == {"quantize", "edge", "backend", "emit"}
    assert result.unchanged_passes > 100
    assert rewrite(cases["rotary_table_lookup/vulkan"], "insert_prepack_nodes").added


def test_a_leftover_has_its_reason_line_and_kernel(cases, release):
    (leftover,) = cases["sorted_features/vulkan"].leftovers
    assert (leftover.op, leftover.reason) == ("aten.sort.default", "no operator implementation")
    assert leftover.kernel == ("portable" if release == "1.7.0" else "none")
    assert (leftover.file, leftover.line) == ("models.py", line_of("torch.sort("))
    assert leftover.tensors == "float32[2, 16] -> float32[2, 16], int64[2, 16]"
    assert cases["top_scoring_boxes/vulkan"].leftovers[0].kernel == "portable"


def test_a_library_layer_is_located_where_the_user_made_it(cases):
    leftover = cases["stride3_transposed_conv/ethos-u55"].leftovers[0]
    assert (leftover.module, leftover.call) == ("0", "conv_transpose2d")
    assert leftover.library_file == "torch/nn/modules/conv.py"
    assert leftover.line == line_of("nn.ConvTranspose2d(")


def test_quantise_nodes_fold_under_their_leftover_and_those_at_the_edges_are_harmless(cases):
    cause, *around = cases["sorted_features/tosa-int"].leftovers
    assert cause.op == "aten.sort.default"
    assert [(leftover.role, leftover.cause) for leftover in around] == [("quantize", cause.id)] * 2
    assert cases["plain_conv_classifier/tosa-int"].status == "pass"


def test_branches_are_searched_and_a_missing_reason_is_said(cases):
    result = cases["cond_with_unsupported_branch/vulkan"]
    assert {one.op: one.reason for one in result.leftovers}["aten.topk.default"] == NO_REASON
    assert "cond" in result.harmless


def test_a_crash_keeps_its_stage_pass_line_and_earlier_findings(cases):
    emit = cases["custom_op_without_out_variant/vulkan"]
    assert (emit.status, emit.error.stage, emit.error.pass_) == ("error", "emit", "ToOutVarPass")
    assert [leftover.kernel for leftover in emit.leftovers] == ["none"]
    assert "Missing out variants" in Path(emit.error.log).read_text()
    export = cases["python_branch_on_value/vulkan"].error
    assert (export.stage, export.line) == ("export", line_of("if y.sum() > 0"))


def test_costs(cases):
    result = cases["plain_conv_classifier/ethos-u55"]
    assert min(msgspec.structs.astuple(result.estimates)) > 0
    assert [(step.bytes_in, step.bytes_out) for step in result.steps] == [(3 * 8 * 8, 2)]
