models:
  whitening:
    class: model.py:Whitening
    inputs: [[4, 16]]
    targets: [vulkan]
    setup: [inverse_root.py]
    expect: [inverse_root]
