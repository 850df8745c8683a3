import pytest

from lowercheck.config.plan import Quantize


def config(targets, settings=""):
    return (
        f"variants: {{own: {{recipe: a:b}}}}\nmodels: {{m: {{factory: a:b, targets: {targets}, {settings}}}}}"
    )


@pytest.mark.parametrize(
    ("target", "settings", "expected"),
    [
        *((target, "", None) for target in ("vulkan", "tosa-fp", "xnnpack")),
        *((target, "", Quantize()) for target in ("tosa-int", "ethos-u55", "ethos-u85", "example", "own")),
        ("vulkan", "quantize: true", Quantize(activations="float")),
        ("vulkan", "quantize: {weights: int4}", Quantize(weights="int4", activations="dynamic")),
        ("xnnpack", "per_target: {xnnpack: {quantize: {per_channel: false}}}", Quantize(per_channel=False)),
        ("ethos-u55", "quantize: {activations: INT16}", Quantize(activations="int16")),
        ("tosa-int", "quantize: false", None),
        ("tosa-fp", "options: {spec: TOSA-1.0+INT}", Quantize()),
        ("tosa-fp", "options: {spec: TOSA-1.0+INT+FP}", None),
        ("tosa-int", "options: {spec: TOSA-1.0+INT+FP}", Quantize()),
        ("own", "quantize: {calibration: a:data}", Quantize(calibration="a:data")),
        ("own", "quantize: false", None),
    ],
)
def test_scheme(load, target, settings, expected):
    assert load(config(target, settings)).pairs[0].pipeline.quantize == expected


def test_shared_calibration_data_quantises_no_float_target(load):
    pairs = load(config("[vulkan, tosa-fp, tosa-int]", "quantize: {calibration: a:data}")).pairs
    assert [pair.pipeline.quantize for pair in pairs] == [None, None, Quantize(calibration="a:data")]


@pytest.mark.parametrize(
    ("target", "setting", "message"),
    [
        ("tosa-fp", "true", "has no INT profile"),
        ("vulkan", "{activations: int16}", "takes float or dynamic activations, not int16"),
        ("vulkan", "{weights: int8, per_channel: false}", "only quantises per channel"),
        ("vulkan", "int8", "a mapping such as {weights: int8}"),
        ("example", "{weights: int4}", "has no int4 weights"),
        ("own", "{weights: int4}", "only 'calibration' applies"),
        ("xnnpack", "{calibration: a:data}", "no target here is quantised"),
    ],
)
def test_refused(refusal, target, setting, message):
    assert message in refusal(config(target, f"quantize: {setting}"))
