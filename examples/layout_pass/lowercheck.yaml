models:
  branches:
    class: model.py:Branches
    inputs: [[1, 4, 8, 8]]
    targets: [vulkan]
    passes: [cancel_layout_copies.py:CancelLayoutCopies]
    expect: [CancelLayoutCopies]
