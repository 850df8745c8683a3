targets: [vulkan, ethos-u55]
models:
  detector:
    factory: detector.py:build
