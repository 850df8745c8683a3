import pytest


def variant(function, settings, expression="self.linear(x).relu()", **options):
    return function(expression, f"variants:\n  v: {settings}\ntargets: v", **options)


@pytest.mark.parametrize(
    "settings",
    [
        "{base: vulkan, options: {force_fp16: true, storage_type_override: buffer}}",
        "{base: vulkan, quantize: {weights: int8}}",
        "{base: tosa-int, options: {spec: TOSA-1.0+INT+int16}, quantize: {activations: int16}}",
        "{base: ethos-u55, options: {accelerator: ethos-u55-256, memory_mode: Sram_Only}}",
        "{base: xnnpack, quantize: true}",
        "{base: xnnpack, quantize: {activations: dynamic}}",
        "{base: vulkan, emit: {extract_delegate_segments: false}}",
    ],
)
def test_a_variant_passes_and_emits_another_program_than_its_base(function, settings):
    base = settings.split()[1].rstrip(",")
    results = function("self.linear(x).relu()", f"variants:\n  v: {settings}\ntargets: [v, {base}]")
    assert (results["m/v"].status, results["m/v"].numerics.status) == ("pass", "match")
    assert results["m/v"].pte_sha256 != results[f"m/{base}"].pte_sha256


def test_int4_weights_on_tosa_need_their_extension(function):
    narrow = "base: tosa-int, quantize: {weights: int4}"
    assert variant(function, f"{{{narrow}}}").status == "pass"
    assert "add +int4" in variant(function, f"{{{narrow}, options: {{spec: TOSA-1.0+INT}}}}").error.message


def test_int4_weights_on_vulkan(repo):
    result = repo.check_one("""
        variants: {v: {base: vulkan, quantize: {weights: int4}}}
        models: {m: {class: "torch.nn:Linear", args: [64, 64], inputs: [[4, 64]], targets: v}}
        """)
    assert (result.status, result.numerics.quantization_loss > 0.01) == ("pass", True)


def test_what_a_later_partitioner_takes_is_still_a_leftover(function):
    result = variant(
        function, "{base: vulkan, then: xnnpack, options: {operator_blocklist: aten.relu.default}}"
    )
    assert [(one.op, one.taken_by) for one in result.leftovers] == [("aten.relu.default", "XnnpackBackend")]
    assert [step.backend for step in result.steps] == ["VulkanBackend", "XnnpackBackend"]
    assert (result.status, result.numerics.status) == ("fail", "match")


def test_calibration_data_sets_the_ranges(repo, function):
    repo.write("data.py", "import torch\ndef wide():\n    yield (torch.randn(4, 8) * 100,)")
    usual = variant(function, "{base: tosa-int}").numerics.quantization_loss
    wide = variant(
        function, "{base: tosa-int, quantize: {calibration: 'data.py:wide'}}"
    ).numerics.quantization_loss
    assert wide > 10 * usual


def test_strict_export_and_the_edge_settings(function):
    assert variant(function, "{base: vulkan, export: {strict: true}}").status == "pass"
    assert variant(function, "{base: vulkan}", "x + torch.randn_like(x)").error.type == "SpecViolationError"
    excepted = "{base: vulkan, edge: {core_aten_exceptions: aten.randn_like.default}}"
    assert [one.op for one in variant(function, excepted, "x + torch.randn_like(x)").leftovers] == [
        "aten.randn_like.default"
    ]


def test_an_operator_outside_the_portable_kernels_names_its_library(repo):
    repo.write(
        "model.py",
        """
        import torch
        def build():
            shapes = ({0: torch.export.Dim("n", max=8)},)
            return {"model": torch.nn.Linear(8, 8), "args": (torch.randn(4, 8),), "dynamic_shapes": shapes}
        """,
    )
    result = repo.check_one("models: {m: {factory: 'model.py:build', targets: ethos-u55}}")
    assert (result.leftovers[0].op, result.leftovers[0].kernel_library) == (
        "aten.linear.default",
        "optimized",
    )


def test_knock_ons_fold_under_their_cause_in_a_helper_function(repo, function):
    repo.write("positions.py", "import torch\ndef positions(x):\n    return (x > 0).cumsum(-1)")
    result = function("(__import__('positions').positions(x) + 1).unsqueeze(0) * 2", "targets: tosa-fp")
    cause, *dragged = result.leftovers
    assert (cause.op, cause.file, cause.line) == ("aten.cumsum.default", "positions.py", 3)
    assert {(one.role, one.cause) for one in dragged} == {("knock-on", cause.id)}


def test_bfloat16_runs_on_the_reference_model(function):
    settings = "{base: tosa-fp, options: {spec: TOSA-1.1+FP+bf16}}"
    result = variant(function, settings, "x * x + x", inputs="torch.randn(4, 8).bfloat16()")
    assert (result.partitions, result.numerics.status) == (1, "match")


def test_an_input_that_int32_cannot_hold_is_refused(function):
    result = variant(
        function, "{base: vulkan, export: {int32_inputs: true}}", "x + 1", inputs="torch.tensor([2**40])"
    )
    assert "does not fit in int32" in result.error.message
