# A fork's pull request cannot write its own comment. This posts it, and runs nothing from the fork.
name: lowercheck comment
on: # zizmor: ignore[dangerous-triggers] nothing is checked out, and the results are read as data
  workflow_run:
    workflows: [lowercheck] # the `name` of the workflow that checks
    types: [completed]
permissions: {}
jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.id != github.event.repository.id
    runs-on: ubuntu-latest
    permissions:
      actions: read # for the results
      pull-requests: write # for the comment
    steps:
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.14"
      - uses: OWNER/lowercheck@v0.2.0
        with:
          mode: comment
