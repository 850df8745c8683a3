# Instead of lowercheck.yml: the same check over several machines, with one verdict and one comment.
name: lowercheck
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions: {}
jobs:
  shard:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1/3, 2/3, 3/3]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.14" # the newest that Arm's tools support
      # Install what your models import here, with your own torch and ExecuTorch.
      - uses: OWNER/lowercheck@v0.2.0
        with:
          shard: ${{ matrix.shard }}

  lowercheck: # the check to require
    needs: shard
    if: always() # GitHub counts a skipped job as passed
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
          python-version: "3.14"
      - uses: OWNER/lowercheck@v0.2.0
        with:
          mode: merge
