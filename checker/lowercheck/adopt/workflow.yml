name: lowercheck
on:
  pull_request:
  merge_group:
  push:
    branches: [main] # saves the results and the cache that pull requests start from
permissions: {}
jobs:
  lowercheck:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.14" # the newest that Arm's tools support
      # Install what your models import here, with your own torch and ExecuTorch.
      - uses: OWNER/lowercheck@v0.2.0
