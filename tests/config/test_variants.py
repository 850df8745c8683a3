import pytest

from lowercheck.config.plan import Partitioner


def config(variants, target="v"):
    return f"variants: {{{variants}}}\nmodels: {{m: {{factory: a:b, targets: {target}}}}}"


def test_a_chain_brings_each_partitioner_with_its_options(load):
    variants = "v: {base: gpu, then: [arm]}, gpu: {base: Vulkan, options: {storage_type_override: buffer}}, "
    variants += "arm: {base: tosa-fp, options: {spec: tosa-1.0+fp+BF16}, then: xnnpack}"
    assert load(config(variants)).pairs[0].pipeline.partitioners == (
        Partitioner(backend="vulkan", options={"storage_type_override": "BUFFER"}),
        Partitioner(backend="tosa", options={"spec": "TOSA-1.0+FP+bf16"}),
        Partitioner(backend="xnnpack"),
    )


def test_a_recipe_is_a_backend(load):
    pipeline = load(config("v: {recipe: models.py:vgf}")).pairs[0].pipeline
    assert pipeline.partitioners == (Partitioner(backend="recipe", options={"function": "models.py:vgf"}),)


def test_a_built_in_name_holds_settings_for_that_target(load):
    pairs = load(config("Vulkan: {max_partitions: 3}, v: {base: vulkan}", "[vulkan, v, xnnpack]")).pairs
    assert {pair.target: pair.policy.max_partitions for pair in pairs} == {
        "vulkan": 3,
        "v": 3,
        "xnnpack": None,
    }


@pytest.mark.parametrize("name", ["vgf", "VGF", "vgf_int"])
@pytest.mark.parametrize(("entry", "backend"), [("recipe: a:b", "recipe"), ("base: tosa-int", "tosa")])
def test_a_variant_keeps_a_name_that_was_free_at_first(load, name, entry, backend):
    (pair,) = load(config(f"{name}: {{{entry}}}", name)).pairs
    assert (pair.target, pair.pipeline.partitioners[0].backend) == (name, backend)


@pytest.mark.parametrize(
    ("entry", "spec", "is_quantized"),
    [
        ("base: tosa-int", "TOSA-1.0+INT", True),
        ("base: tosa-int, quantize: {weights: int4, activations: int16}", "TOSA-1.0+INT+int16+int4", True),
        ("base: tosa-int, quantize: {weights: int4}, options: {spec: TOSA-1.1+INT}", "TOSA-1.1+INT", True),
        ("base: vgf", "TOSA-1.0+FP", False),
        ("base: vgf, quantize: true", "TOSA-1.0+INT", True),
        ("base: vgf-int, quantize: {weights: int4}", "TOSA-1.0+INT+int4", True),
        ("base: vgf, options: {vgf_spec: TOSA-1.0+INT}", "TOSA-1.0+INT", True),
    ],
)
def test_a_spec_follows_the_quantisation_unless_it_is_given(load, entry, spec, is_quantized):
    pipeline = load(config(f"v: {{{entry}}}")).pairs[0].pipeline
    assert (*pipeline.partitioners[0].options.values(), bool(pipeline.quantize)) == (spec, is_quantized)


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ("v: {}", "needs either 'base' or 'recipe'"),
        ("v: {base: vulkan, recipe: a:b}", "needs either 'base' or 'recipe'"),
        ("v: {base: w}, w: {base: vulkan, then: v}", "circle: v -> w -> v"),
        ("v: {base: vulkan}, unused: {base: xnpack}", "did you mean 'xnnpack'?"),
        ("vulkan: {base: xnnpack}", "is a built-in target"),
        ("v.1: {base: vulkan}", "cannot name a variant"),
        ("v: {base: vulkan, options: {force_f16: true}}", "option 'force_f16'; did you mean 'force_fp16'?"),
        ("v: {base: vulkan, options: {spec: TOSA-1.0+FP}}", "'spec' is an option of tosa, not of 'v'"),
        ("v: {base: vulkan, options: {texture_limits: 2048}}", "three sizes"),
        ("v: {base: tosa-fp, options: {spec: TOSA-1.0+bf16}}", "needs the profile INT or FP"),
        ("v: {base: ethos-u55, options: {accelerator: ethos-u55-100}}", "unknown accelerator"),
        ("".join(f"v{n}: {{base: v{n + 1}}}, " for n in range(2000)), "limit of 8"),
        ("v0: {base: vulkan}, " + "".join(f"v{n + 1}: {{base: v{n}}}, " for n in range(20)), "limit of 8"),
        (f"v: {{base: vulkan, then: {['xnnpack'] * 8}}}", "limit of 8"),
    ],
    ids=lambda value: value[:30],
)
def test_refused(refusal, variants, message):
    assert message in refusal(config(variants))
