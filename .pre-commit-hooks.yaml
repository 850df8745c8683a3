# always_run: pre-commit would skip a commit that only deletes files, and any file can feed a model.
- id: lowercheck
  name: lowercheck
  description: Check that the models still lower through ExecuTorch, in the project's own environment.
  entry: lowercheck check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: lowercheck-isolated
  alias: lowercheck # for SKIP=lowercheck
  name: lowercheck
  description: The same check in an environment that pre-commit builds, with its own torch and ExecuTorch.
  entry: lowercheck check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
