# The example models. Each shows a rewrite, and `expect` fails the check if it ever stops.
models:
  keyword_spotter:
    factory: examples/models.py:keyword_spotter
    targets: [vulkan, tosa-int, ethos-u55]
    per_target:
      tosa-int:
        expect: [DecomposeSelectPass, ScalarsToAttributePass]
  decoder_step:
    factory: examples/models.py:decoder_step
    targets: [vulkan]
    expect: [select_as_symint, rms_norm]
  denoiser:
    factory: examples/models.py:denoiser
    targets: [example]
    expect: [PermuteMemoryFormatsPass]
